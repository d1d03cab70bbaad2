"""New virtual environments that hold Edgewise and only what it declares."""

import os
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).resolve().parents[2]


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def installed_closure(requirements, extra=""):
    """This environment's distributions for the requirements, and for theirs."""
    for requirement in map(Requirement, requirements):
        if not requirement.marker or requirement.marker.evaluate({"extra": extra}):
            distribution = metadata.distribution(requirement.name)
            yield distribution
            for wanted in requirement.extras or [""]:
                yield from installed_closure(distribution.requires or [], wanted)


class Environment:
    """Has links to the declared dependencies, to save copying PyTorch's gigabytes.

    pip still checks their versions, and an import that is not declared still fails.
    """

    def __init__(self, folder):
        self.folder = folder
        self.python = folder / "bin/python"
        venv.create(folder, symlinks=True)
        self.site = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
        project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
        for distribution in installed_closure(project["dependencies"]):
            for name in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
                if not (self.site / name).exists():
                    (self.site / name).symlink_to(distribution.locate_file(name))

    def install(self, source):
        run(sys.executable, "-m", "pip", "--python", self.python, "install", source)

    def run(self, code, *arguments):
        """Runs a script away from the checkout, with a kernel cache that starts empty."""
        script = self.folder / "script.py"
        script.write_text(code)
        caches = {name: str(self.folder / name) for name in ("EDGEWISE_CACHE", "TRITON_CACHE_DIR")}
        return run(self.python, "-I", script, *arguments, cwd=self.folder, env=os.environ | caches)
