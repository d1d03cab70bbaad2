"""Which cases a run measures, and who takes part in each."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from benchmarks.graphs import GROWING, SIZES, TINY
from benchmarks.roster import DENSE, DGL, DGL_UDF, EDGEWISE, EDGEWISE_IR, LIMITS, ROSTER, TWINS
from benchmarks.timing import Budget
from benchmarks.workloads import EDGE_VALUES, SUMS, WORKLOADS

MODES = ("forward", "training", "calls", "growth", "memory")
FORWARD, TRAINING, CALLS, GROWTH, MEMORY = MODES

_QUICK_GRAPHS = ("pubmed", "blogcatalog", "slashdot")
_QUICK_WIDTHS, _FULL_WIDTHS = (16, 64), (16, 64, 100, 256)


@dataclass(frozen=True)
class Problem:
    """Cases that differ only in their thread counts."""

    workload: str
    width: int
    graph: str
    training: bool
    contenders: Collection[str]


@dataclass(frozen=True)
class Plan:
    problems: Sequence[Problem]
    threads: Sequence[int]
    budget: Budget
    memory_cap: int


@dataclass(frozen=True)
class Selection:
    """The command line's filters. An empty one leaves the choice to `full`."""

    full: bool
    modes: Collection[str]
    workloads: Collection[str]
    widths: Collection[int]
    graphs: Collection[str]
    peers: Collection[str]

    def has(self, mode: str) -> bool:
        return mode in self.modes if self.modes else self.full or mode not in (GROWTH, MEMORY)

    def model_graph(self) -> str | None:
        return _largest_first(self.graphs or ["costar"])[0] if self.has(MEMORY) else None

    def problems(self) -> Iterator[Problem]:
        """In an order that lets the graphs of one function share its compilation."""
        names = [name for name in WORKLOADS if name in (self.workloads or WORKLOADS)]
        for training, name in itertools.product((False, True), names):
            graphs = self._graphs(name, training)
            for width, graph in itertools.product(self._widths(name, training), graphs):
                yield Problem(name, width, graph, training, self._contenders(name, graph, training))

    def _widths(self, workload: str, training: bool) -> Sequence[int]:
        if self.widths or self.full:
            return sorted(set(self.widths or _FULL_WIDTHS))
        # Both widths would not fit in ten minutes, so the workloads take them in turn.
        return [_QUICK_WIDTHS[(list(WORKLOADS).index(workload) + training) % 2]]

    def _graphs(self, workload: str, training: bool) -> list[str]:
        graphs: list[str] = []
        if self.has(TRAINING if training else FORWARD):
            graphs += self.graphs or [*_QUICK_GRAPHS, *(["costar"] if self.full else [])]
        if self.has(CALLS) and WORKLOADS[workload].family == SUMS:
            graphs.append(TINY)
        if self.has(GROWTH) and not training:
            graphs += GROWING
        return _largest_first(graphs)  # torch.compile tunes for the first sizes that it sees

    def _contenders(self, workload: str, graph: str, training: bool) -> set[str]:
        names = {*EDGEWISE, *LIMITS, DENSE, *(self.peers or ROSTER)}
        if graph == TINY:
            names &= {*TWINS, DGL}
        if graph in GROWING:
            names &= {EDGEWISE_IR, *LIMITS, DENSE}
        # The backward pass of DGL's user functions fills an array of all edges for each distinct
        # degree. That takes about a second on Pubmed, and far longer on the larger graphs.
        if graph == "costar" or (graph != "pubmed" and not (self.full or self.peers)):
            names.discard(DGL_UDF)
        has_no_target = training and WORKLOADS[workload].family == EDGE_VALUES
        if has_no_target and not (self.full or self.peers or self.workloads):
            names &= {*TWINS, *LIMITS}
        return {
            name for name in names & ROSTER.keys() if workload in ROSTER[name].workloads(training)
        }


def _largest_first(graphs: Collection[str]) -> list[str]:
    return sorted(set(graphs), key=lambda name: -SIZES[name].num_edges)
