"""Times Edgewise against its peers on an NVIDIA GPU, and checks every output."""

import argparse
import ctypes
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import monotonic

from benchmarks import machine, memory
from benchmarks.gpu import plan, report, runner
from benchmarks.gpu.results import GpuResults
from benchmarks.graphs import REPOSITORY, SMALL
from benchmarks.options import add_filters, chosen_workloads, positive_float, positive_int
from benchmarks.plan import FORWARD, TRAINING
from benchmarks.roster import DENSE, EDGEWISE_IR, TORCH_COMPILE
from benchmarks.workloads import WORKLOADS

_GRAPHS = ("slashdot", "blogcatalog", "pubmed")
_WIDTHS = (64, 16, 256, 100)
_CONVERSIONS, _CONVERSIONS_SECONDS = "conversions", 60


def _axis(text: str) -> tuple[str, list[int]]:
    name, _, values = text.partition("=")
    if name not in plan.SWEEP:
        raise argparse.ArgumentTypeError(f"expected one of {', '.join(plan.SWEEP)}, got {name!r}")
    return name, [positive_int(value) for value in values.split(",")]


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    add = parser.add_argument
    add("--modes", nargs="+", choices=(TRAINING, FORWARD, _CONVERSIONS))
    add_filters(parser)
    peers = ["cusparse", plan.TORCH_CSR, plan.PYG, TORCH_COMPILE, "none"]
    add("--peers", nargs="+", choices=peers, metavar="NAME", help="of %(choices)s")
    add(
        "--sweep",
        nargs="*",
        type=_axis,
        metavar="OPTION=N,N",
        help="time schedules and no peers: these combinations, or each option by itself",
    )
    add("--emulator", action="store_true", help="check and count sectors on the CPU; time nothing")
    add("--minutes", type=positive_float, default=8, help="the time limit; default: %(default)s")
    add("--output", type=Path, default=REPOSITORY / "build" / "bench", metavar="FOLDER")
    options = parser.parse_args()
    if options.emulator and "cusparse" in (options.peers or ()):
        parser.error("cusparse needs a GPU, so it cannot run with --emulator")
    if options.emulator and _CONVERSIONS in (options.modes or ()):
        parser.error("the conversions need a GPU, so they cannot run with --emulator")
    is_narrowed = options.emulator or options.workloads or options.sweep is not None
    options.modes = options.modes or (TRAINING, FORWARD, *(() if is_narrowed else [_CONVERSIONS]))
    return options


def _contenders(options: argparse.Namespace) -> list[str]:
    if options.sweep is not None:
        return [EDGEWISE_IR, *map(plan.scheduled, plan.schedules(dict(options.sweep)))]
    chosen = options.peers or ((plan.TORCH_CSR, plan.PYG) if options.emulator else plan.PEERS)
    chosen = {*chosen, *(plan.CUSPARSE if "cusparse" in chosen else ())}
    return [EDGEWISE_IR, plan.EDGEWISE_AUTOGRAD, DENSE, *(p for p in plan.PEERS if p in chosen)]


def _gpu() -> tuple[str, int]:
    """Its description, and its bytes of memory."""
    import torch

    if not torch.cuda.is_available():
        raise SystemExit("PyTorch sees no GPU. With --emulator, this runs without one, untimed.")
    gpu = torch.cuda.get_device_properties(0)
    version = ctypes.c_int()
    ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    driver = f"a driver for CUDA {version.value // 1000}.{version.value % 1000 // 10}"
    return f"{gpu.name} (sm_{gpu.major}{gpu.minor}), with {driver}", gpu.total_memory


def _conversions_fail(options: argparse.Namespace) -> bool:
    command = [sys.executable, "-m", "benchmarks.sparse", "--device", "cuda"]
    command += ["--graph", (options.graphs or _GRAPHS)[0], "--output", options.output.resolve()]
    seconds = _CONVERSIONS_SECONDS if len(options.modes) > 1 else 60 * options.minutes
    try:
        return subprocess.run(command, cwd=REPOSITORY, timeout=seconds).returncode != 0
    except subprocess.TimeoutExpired:
        print(f"The conversions did not finish in {seconds:.0f} s.")
        return True


def main() -> int:
    start = monotonic()
    options = _parse_arguments()
    os.environ["EDGEWISE_TEST_DEVICE"] = "emulator" if options.emulator else "cuda"
    from benchmarks.gpu.worker import serve  # takes seconds, so not before the options are read

    device, device_bytes = (
        (report.NOT_A_GPU, memory.available_bytes()) if options.emulator else _gpu()
    )
    conversions_failed = _CONVERSIONS in options.modes and _conversions_fail(options)
    if set(options.modes) == {_CONVERSIONS}:
        return int(conversions_failed)
    jobs = plan.jobs(
        chosen_workloads(options) or WORKLOADS,
        list(dict.fromkeys(options.widths or (_WIDTHS[:1] if options.emulator else _WIDTHS))),
        list(dict.fromkeys(options.graphs or ([SMALL] if options.emulator else _GRAPHS))),
        [mode == TRAINING for mode in dict.fromkeys(options.modes) if mode != _CONVERSIONS],
        _contenders(options),
    )
    stem = ("emulated" if options.emulator else "gpu") + ("" if options.sweep is None else "-sweep")
    path = options.output / f"{stem}.json"
    options.output.mkdir(parents=True, exist_ok=True)
    results = GpuResults(device, options.emulator, machine.cpu_name())
    with tempfile.TemporaryDirectory(prefix="edgewise-bench-") as scratch:
        for cache in ("EDGEWISE_CACHE", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"):
            os.environ[cache] = os.path.join(scratch, cache)
        # Jobs are killed once done, and a warning of their semaphores would follow the last line.
        os.environ["PYTHONWARNINGS"] = "ignore:resource_tracker"
        # The jobs have a core each.
        os.environ.update(OMP_NUM_THREADS="1", TORCHINDUCTOR_COMPILE_THREADS="1")
        runner.run(list(jobs), results, path, start + 60 * options.minutes, device_bytes, serve)

    text = report.text(results)
    path.with_suffix(".md").write_text(text)
    verdict = report.last_line(results) + ("; the conversions FAILED" if conversions_failed else "")
    print(f"{text}\nWrote {path.with_suffix('.*')}.\n{verdict}")
    return int(results.failed or conversions_failed)


if __name__ == "__main__":
    sys.exit(main())
