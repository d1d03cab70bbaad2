"""Who is timed, on which workloads, and how much memory each is expected to need."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from benchmarks import results, roster
from benchmarks.relations.problem import BASIS, BDD, FULL, NUM_BLOCKS, PLAIN, WORKLOADS, TypedGraph

LAYER, USER_FUNCTION = EDGEWISE = ("ew-layer", "ew-function")
SEGMENTS = "torch-segments"


@dataclass(frozen=True)
class Entry(roster.Entry):
    worker_module: ClassVar[str] = "benchmarks.relations.worker"
    runs: Collection[str] = tuple(WORKLOADS)
    # By workload, how many matrices it holds for each edge.
    matrices: Mapping[str, int] = field(default_factory=dict)
    # How many arrays of nodes x width it holds for each relation.
    per_relation: int = 0

    def bytes_needed(self, workload: str, width: int, graph: TypedGraph) -> int:
        matrix = width * width // (NUM_BLOCKS if workload == BDD else 1)
        per_edge = 6 * width + matrix * self.matrices.get(workload, 0)
        per_node = self.per_relation * graph.num_types * width
        return 4 * (graph.edges.num_edges * per_edge + graph.edges.num_nodes * per_node)


def _entry(name: str, implementation: str, **options: object) -> Entry:
    is_peer = name.startswith(("dgl", "pyg"))
    return Entry(name, f"benchmarks.relations.{implementation}", {}, {}, is_peer, **options)  # type: ignore[arg-type]


_WHOLE_MATRICES = (FULL, PLAIN, BASIS)
ROSTER = {
    entry.name: entry
    for entry in (
        _entry(LAYER, "edgewise_layers.RelGraphConv"),
        _entry(USER_FUNCTION, "edgewise_layers.UserFunction"),
        _entry(SEGMENTS, "base.Segments", runs=_WHOLE_MATRICES),
        _entry("pyg-compile", "pyg_layers.FastCompiled", matrices=dict.fromkeys(WORKLOADS, 1)),
        _entry("pyg", "pyg_layers.Rgcn", per_relation=1),
        _entry("pyg-fast", "pyg_layers.Fast", matrices=dict.fromkeys(WORKLOADS, 2)),
        _entry("dgl", "dgl_layers.RelGraphConv", matrices={BDD: 2}),
        # With blocks, DGL does not read `presorted`.
        _entry("dgl-sorted", "dgl_layers.Presorted", runs=_WHOLE_MATRICES),
        _entry("dgl-hetero", "dgl_layers.HeteroGraphConv", runs=_WHOLE_MATRICES, per_relation=3),
    )
}
PEERS = tuple(name for name, entry in ROSTER.items() if entry.is_peer)


class Case(results.Case):
    peers = PEERS

    @property
    def subject(self) -> str:
        return LAYER

    @property
    def edgewise_failed(self) -> bool:
        return any(self.measurements[name].status != results.OK for name in EDGEWISE)
