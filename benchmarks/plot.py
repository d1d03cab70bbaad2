"""A run's results as a picture: a panel per kind of pass and thread count, one row per workload."""

from itertools import product
from pathlib import Path

from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from benchmarks.graphs import GROWING, TINY
from benchmarks.report import thread_label
from benchmarks.results import Results

_MARKERS = "os^Dv<>P"


def plot(results: Results, path: Path) -> None:
    cases = [case for case in results.ordered_cases() if case.graph not in (TINY, *GROWING)]
    if not cases:
        path.unlink(missing_ok=True)
        return
    has_peers = any(case.speedup() for case in cases)
    kinds = sorted({case.passes for case in cases})
    thread_counts = sorted({case.threads for case in cases})
    workloads = list(dict.fromkeys(case.workload for case in cases))
    graphs = list(dict.fromkeys(case.graph_label for case in cases))
    widths = sorted({case.width for case in cases})

    size = 3 + 4.5 * len(kinds), 0.5 + (1.2 + 0.27 * len(workloads)) * len(thread_counts)
    figure = Figure(size, layout="constrained")
    grid = figure.subplots(len(thread_counts), len(kinds), sharex=True, sharey=True, squeeze=False)
    panels = list(grid.flat)
    legend: dict[str, Artist] = {}
    for panel, (threads, passes) in zip(panels, product(thread_counts, kinds), strict=True):
        for case in cases:
            ratio = case.speedup() if has_peers else case.ratio(case.limit(), case.subject)
            if (case.passes, case.threads) != (passes, threads) or ratio is None:
                continue
            graph = graphs.index(case.graph_label)
            (point,) = panel.plot(
                ratio,
                workloads.index(case.workload) + 0.15 * (graph - (len(graphs) - 1) / 2),
                _MARKERS[widths.index(case.width) % len(_MARKERS)],
                color=f"C{graph}",
                fillstyle="none" if case.is_mostly_dense() else "full",
            )
            legend.setdefault(f"{case.graph_label}, width {case.width}", point)
        panel.axvline(1, color="black", linewidth=0.8)
        panel.set_xscale("log")
        panel.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        panel.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}x"))
        panel.xaxis.set_minor_formatter(NullFormatter())
        panel.set_title(f"{passes}, {thread_label(threads)}")
        panel.grid(alpha=0.3)
    panels[0].set_yticks(range(len(workloads)), workloads)
    panels[0].set_ylim(len(workloads) - 0.5, -0.5)
    if legend:
        figure.legend(legend.values(), legend.keys(), loc="outside right center")
    hollow = " (hollow: mostly dense products)" if any(c.is_mostly_dense() for c in cases) else ""
    figure.suptitle(f"Edgewise on {results.cpu}{hollow}")
    figure.supxlabel(f"speed relative to the {'best peer' if has_peers else 'limit'}")
    figure.savefig(path, dpi=100)
