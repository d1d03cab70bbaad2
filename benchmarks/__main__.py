"""Times Edgewise against its peers, and checks every output."""

import argparse
import math
import sys
from pathlib import Path

from benchmarks import machine, memory
from benchmarks.graphs import REPOSITORY, SIZES
from benchmarks.plot import plot
from benchmarks.report import render
from benchmarks.results import Results
from benchmarks.roster import DENSE, EDGEWISE, LIMIT, PEERS, ROSTER, SPARSIFIER
from benchmarks.runner import Plan, run
from benchmarks.timing import Budget
from benchmarks.workloads import FAMILIES, WORKLOADS

_SMALL_GRAPHS = ("pubmed", "blogcatalog", "slashdot")
_FAMILY_OPTIONS = {family.lower().replace(" ", "_"): family for family in FAMILIES}


def _positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a positive integer, got {text!r}")
    return int(text)


def _positive_float(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"expected a positive number, got {text!r}")
    return float(text)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--full", action="store_true", help="add the co-star graph and widths 100 and 256")
    add("--graphs", nargs="+", choices=list(SIZES), metavar="NAME", help="of %(choices)s")
    add("--widths", nargs="+", type=_positive_int, metavar="N")
    add(
        "--workloads",
        nargs="+",
        choices=[*_FAMILY_OPTIONS, *WORKLOADS],
        metavar="NAME",
        help="families or workloads, of %(choices)s",
    )
    add("--threads", nargs="+", type=_positive_int, metavar="N", help="default: 1, then all")
    add(
        "--peers",
        nargs="+",
        choices=[*PEERS, SPARSIFIER, "none"],
        metavar="NAME",
        help="of %(choices)s; default: all",
    )
    add("--resume", action="store_true", help="keep the cases that the JSON file already holds")
    add("--seconds", type=_positive_float, help="timed calls per contender and case")
    add("--memory-gb", type=_positive_float, help="a worker's cap; default: the available memory")
    add("--output", type=Path, default=REPOSITORY / "build" / "bench", metavar="FOLDER")
    return parser.parse_args()


def _plan(options: argparse.Namespace) -> Plan:
    names = options.workloads or WORKLOADS
    families = [_FAMILY_OPTIONS.get(name) for name in names]
    contenders = {EDGEWISE, LIMIT, DENSE, *(options.peers or ROSTER)}
    return Plan(
        workloads=[w.name for w in WORKLOADS.values() if w.name in names or w.family in families],
        widths=sorted(set(options.widths or ((16, 64, 100, 256) if options.full else (16, 64)))),
        graphs=sorted(
            set(options.graphs or ((*_SMALL_GRAPHS, "costar") if options.full else _SMALL_GRAPHS))
        ),
        threads=sorted(set(options.threads or (1, machine.available_threads()))),
        contenders=[name for name in ROSTER if name in contenders],
        budget=(
            Budget(options.seconds or 0.3, min_samples=5, min_samples_if_outclassed=3)
            if options.full
            else Budget(options.seconds or 0.06, min_samples=3, min_samples_if_outclassed=1)
        ),
        memory_cap=int(1e9 * options.memory_gb) if options.memory_gb else memory.available_bytes(),
    )


def _starting_results(path: Path, resume: bool) -> Results:
    cpu = machine.cpu_name()
    if not (resume and path.exists()):
        return Results(cpu)
    try:
        results = Results.load(path)
    except (ValueError, KeyError, TypeError) as error:
        raise SystemExit(f"cannot resume from {path}: {error!r}") from error
    if results.cpu != cpu:
        raise SystemExit(f"cannot resume: {path} was measured on {results.cpu}, and this is {cpu}")
    return results


def main() -> int:
    options = _parse_arguments()
    # Separate files, so that a short run does not replace the results of a long one.
    stem = "tuning" if options.peers == ["none"] else "full" if options.full else "results"
    path = options.output / f"{stem}.json"
    results = _starting_results(path, options.resume)
    try:
        run(_plan(options), results, path)
    except KeyboardInterrupt:
        print("Interrupted. Add --resume to continue.", file=sys.stderr)
        return 130

    report = render(results)
    path.with_suffix(".md").write_text(report)
    plot(results, path.with_suffix(".png"))
    print(f"{report}\nWrote {path}, and .md and .png beside it.")
    return int(
        any(
            measurement.is_fault and name in (EDGEWISE, SPARSIFIER)
            for case in results.cases
            for name, measurement in case.measurements.items()
        )
    )


if __name__ == "__main__":
    sys.exit(main())
