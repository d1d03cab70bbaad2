"""Runs a DGL program on Edgewise, unchanged.

usage: python -m edgewise script.py [args]
       python -m edgewise -m module [args]

The arguments are Python's own. In the program, and in the Python processes that it starts,
``dgl`` and its submodules are Edgewise's.
"""

import os
import sys
from pathlib import Path


def _interpreter_options() -> list[str]:
    """The options before ``-m edgewise``, which may read ``-um edgewise`` or ``-medgewise``."""
    words = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]
    if words[-1] == "edgewise":
        words.pop()
    joined = words.pop().removesuffix("edgewise").removesuffix("m")
    return words if joined == "-" else [*words, joined]


def main() -> None:
    """Become a plain Python that finds the folder ``alias`` before any installed DGL."""
    if len(sys.argv) < 2 or sys.argv[1] in ("-h", "--help"):
        asked = len(sys.argv) > 1
        print(__doc__, end="", file=sys.stdout if asked else sys.stderr)
        sys.exit(0 if asked else 2)
    folders = [str(Path(__file__).with_name("alias")), os.environ.get("PYTHONPATH")]
    if sys.flags.ignore_environment:
        sys.exit("python -m edgewise works through PYTHONPATH, which -E and -I turn off")
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, folders))}
    os.execve(sys.executable, [sys.executable, *_interpreter_options(), *sys.argv[1:]], environment)


if __name__ == "__main__":
    main()
