"""Who is timed, on which workloads, and how much memory each is expected to need."""

import math
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from benchmarks.graphs import REPOSITORY, Graph
from benchmarks.workloads import WORKLOADS, Workload, dimensions

EDGEWISE, LIMIT, SPARSIFIER, DENSE = "edgewise", "limit", "sparsifier", "dense"
TORCH_COMPILE = "pyg-compile"


@dataclass(frozen=True)
class Temporaries:
    """How many arrays a call holds at once, beside its inputs and results."""

    edge_rows: float = 0  # of edges x width
    edge_heads: float = 0  # of edges x heads
    node_rows: float = 2  # of nodes x width


@dataclass(frozen=True)
class Entry:
    name: str
    implementation: str  # module and class, under benchmarks.contenders
    workloads: Mapping[str, Temporaries]
    is_peer: bool = False
    computes_workload: bool = True

    def python(self) -> Path:
        if self.name != "dgl":
            return Path(sys.executable)
        default = REPOSITORY / ".cache" / "dgl" / "bin" / "python"
        return Path(os.environ.get("EDGEWISE_DGL_PYTHON") or default).absolute()

    def estimated_bytes(self, workload: Workload, width: int, graph: Graph) -> int:
        nodes, edges = graph.num_nodes, graph.num_edges
        held = self.workloads[workload.name]
        floats = (
            sum(math.prod(operand.shape(width, nodes, edges)) for operand in workload.operands)
            + workload.num_results * math.prod(workload.result_shape(width, nodes, edges))
            + edges * (held.edge_rows * width + held.edge_heads * dimensions(width)["heads"])
            + nodes * held.node_rows * width
        )
        return int(4 * floats)


def _without_edge_temporaries(*names: str) -> dict[str, Temporaries]:
    return dict.fromkeys(names, Temporaries())


_ALL = _without_edge_temporaries(*WORKLOADS)
_PLAIN_SUMS = _without_edge_temporaries("copy_u_sum", "u_mul_e_sum")

_DGL = _ALL | {
    "gat": Temporaries(0, 3),
    "gatv2": Temporaries(2, 2),
    "dot_attention": Temporaries(0, 3),
    "gated_sum": Temporaries(2),
    "edge_conv": Temporaries(2, node_rows=6),
    "moments": Temporaries(node_rows=6),
}
_PYG = {
    "copy_u_sum": Temporaries(1),
    "u_mul_e_sum": Temporaries(2),
    "copy_u_mean": Temporaries(1),
    "copy_u_max": Temporaries(1),
    "u_dot_v": Temporaries(3),
    "u_add_v": Temporaries(2),
    "edge_softmax": Temporaries(3),
    "gat": Temporaries(2, 3),
    "gatv2": Temporaries(4, 2),
    "dot_attention": Temporaries(4, 3),
    "gated_sum": Temporaries(5),
    "edge_conv": Temporaries(6),
    "moments": Temporaries(2, node_rows=4),
}
_PYG_COMPILED = dict.fromkeys(WORKLOADS, Temporaries(1)) | {
    "u_dot_v": Temporaries(),
    "u_add_v": Temporaries(),
    "gat": Temporaries(1, 2),
    "gatv2": Temporaries(1, 2),
    "dot_attention": Temporaries(1, 2),
    "edge_conv": Temporaries(3),
    "moments": Temporaries(2, node_rows=4),
}

ROSTER = {
    entry.name: entry
    for entry in (
        Entry(EDGEWISE, "edgewise_ir.Edgewise", _ALL),
        Entry(LIMIT, "limit.Limit", _ALL, computes_workload=False),
        Entry(
            DENSE,
            "dense.DenseProducts",
            _without_edge_temporaries("edge_conv"),
            computes_workload=False,
        ),
        Entry(SPARSIFIER, "edgewise_ir.Sparsifier", _PLAIN_SUMS),
        Entry(
            "mkl", "mkl.Mkl", _without_edge_temporaries(*_PLAIN_SUMS, "copy_u_mean"), is_peer=True
        ),
        Entry(
            "torch-csr",
            "torch_csr.TorchCsr",
            _without_edge_temporaries(*_PLAIN_SUMS, "copy_u_mean", "copy_u_max", "u_dot_v"),
            is_peer=True,
        ),
        Entry("dgl", "dgl_builtins.Dgl", _DGL, is_peer=True),
        Entry("pyg", "pyg.PygEager", _PYG, is_peer=True),
        Entry(TORCH_COMPILE, "pyg.PygCompiled", _PYG_COMPILED, is_peer=True),
    )
}
PEERS = tuple(name for name, entry in ROSTER.items() if entry.is_peer)
