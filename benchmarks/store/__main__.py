"""Times the key-value store's sums and sparse Adam steps against PyTorch's."""

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import torch

from benchmarks import graphs, machine, memory
from benchmarks.options import positive_int
from benchmarks.store.cases import EMBEDDING, STORE, Medians, time_adam, time_sum
from benchmarks.table import figure, markdown, table, times


def _parse_arguments(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.store", description=__doc__)

    def add(name: str, default: int | list[int], text: str) -> None:
        nargs = "+" if isinstance(default, list) else None
        text += "; default: %(default)s"
        parser.add_argument(name, nargs=nargs, type=positive_int, default=default, help=text)

    add("--elements", [2**10, 2**16, 2**20, 2**24], "of each value in a sum")
    add(
        "--tables",
        [10**6, 3 * 10**6, 10**7],
        "numbers of rows, each of which takes 36 x width bytes",
    )
    add("--rows", 10**5, "in a step")
    add("--width", 32, "of a row")
    add("--threads", [1, 2], "for everyone")
    add("--samples", 21, "for each median")
    parser.add_argument("--no-compile", action="store_true", help="leave out torch.compile")
    parser.add_argument("--output", type=Path, default=graphs.REPOSITORY / "build" / "bench")
    options = parser.parse_args(arguments)
    if options.rows > min(options.tables):
        parser.error(f"a table of {min(options.tables)} rows has no {options.rows} distinct ones")
    return options


def _compare(
    sizes: Sequence[int], threads: Sequence[int], measure: Callable[[int], Medians], unit: float
) -> str:
    rows = []
    for count in threads:
        torch.set_num_threads(count)
        for size in sizes:
            medians = measure(size)
            ours = [seconds for name, seconds in medians.items() if name in (STORE, EMBEDDING)]
            theirs = [
                seconds for name, seconds in medians.items() if name not in (STORE, EMBEDDING)
            ]
            figures = [figure(seconds / unit) for seconds in medians.values()]
            rows.append([str(count), f"{size:,}", *figures, times(min(theirs) / max(ours))])
            print(*rows[-1], file=sys.stderr)
    return table(["Threads", "Size", *medians, "Speed-up"], rows, text_columns=0)


def main(arguments: Sequence[str] | None = None) -> None:
    options = _parse_arguments(arguments)
    memory.keep_freed_pages()
    torch.manual_seed(0)
    sections = {
        "Summing four values of that many elements, in microseconds": _compare(
            options.elements,
            options.threads,
            lambda size: time_sum(size, options.samples, not options.no_compile),
            unit=1e-6,
        ),
        f"Adam on {options.rows:,} x {options.width} of that many rows, in milliseconds": _compare(
            options.tables,
            options.threads,
            lambda size: time_adam(size, options.rows, options.width, options.samples),
            unit=1e-3,
        ),
    }
    title = f"On {machine.cpu_name()}, PyTorch {torch.__version__}"
    text = f"{title}\n\n{markdown(iter(sections.items()))}"
    options.output.mkdir(parents=True, exist_ok=True)
    (options.output / "store.md").write_text(text)
    print(f"{text}\nWrote {options.output / 'store.md'}.")


if __name__ == "__main__":
    main()
