"""Who is timed, on which workloads, and how much memory each is expected to need."""

import math
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from benchmarks.graphs import REPOSITORY, Graph, GraphSize
from benchmarks.workloads import FUSED, WORKLOADS, Workload, dimensions

EDGEWISE_IR, SPARSIFIER, DENSE = "ew-ir", "sparsifier", "dense"
MOVES, PEAK = LIMITS = ("moves", "peak")
EDGEWISE_BUILTIN, EDGEWISE_UDF = TWINS = ("ew-builtin", "ew-udf")
EDGEWISE = (EDGEWISE_IR, *TWINS)
DGL, DGL_UDF, TORCH_COMPILE = "dgl", "dgl-udf", "pyg-compile"


@dataclass(frozen=True)
class Temporaries:
    """How many arrays a call holds at once, beside its inputs and results."""

    edge_rows: float = 0  # of edges x width
    edge_heads: float = 0  # of edges x heads
    node_rows: float = 2  # of nodes x width


@dataclass(frozen=True)
class Entry:
    name: str
    implementation: str  # module and class, from benchmarks.contenders unless the name is whole
    forward: Mapping[str, Temporaries]
    training: Mapping[str, Temporaries]
    is_peer: bool = False
    computes_workload: bool = True
    worker_module: ClassVar[str] = "benchmarks.worker"

    def python(self) -> Path:
        if not self.name.startswith(DGL):
            return Path(sys.executable)
        default = REPOSITORY / ".cache" / "dgl" / "bin" / "python"
        return Path(os.environ.get("EDGEWISE_DGL_PYTHON") or default).absolute()

    def workloads(self, training: bool) -> Mapping[str, Temporaries]:
        return self.training if training else self.forward

    def estimated_bytes(
        self, workload: Workload, width: int, graph: Graph | GraphSize, training: bool
    ) -> int:
        nodes, edges = graph.num_nodes, graph.num_edges
        held = self.workloads(training)[workload.name]
        data = sum(math.prod(operand.shape(width, nodes, edges)) for operand in workload.operands)
        data += workload.num_results * math.prod(workload.result_shape(width, nodes, edges))
        floats = (
            data * (2 if training else 1)
            + edges * (held.edge_rows * width + held.edge_heads * dimensions(width)["heads"])
            + nodes * held.node_rows * width
        )
        return int(4 * floats)


def _with_backward(forward: Mapping[str, Temporaries]) -> dict[str, Temporaries]:
    """Autograd keeps the forward's arrays, and makes a gradient for each."""
    return {
        name: Temporaries(2 * held.edge_rows, 2 * held.edge_heads, 2 * held.node_rows)
        for name, held in forward.items()
    }


def _without_edge_temporaries(*names: str) -> dict[str, Temporaries]:
    return dict.fromkeys(names, Temporaries())


_ALL = _without_edge_temporaries(*WORKLOADS)
_PLAIN_SUMS = _without_edge_temporaries("copy_u_sum", "u_mul_e_sum")
_MKL = _without_edge_temporaries(*_PLAIN_SUMS, "copy_u_mean")
# MKL has no sampled product, which the weights' gradient needs.
_MKL_TRAINING = _without_edge_temporaries("copy_u_sum", "copy_u_mean")
_TORCH_CSR = _without_edge_temporaries(*_MKL, "copy_u_max", "u_dot_v")
_DENSE = _without_edge_temporaries("edge_conv")

_FUSED = _without_edge_temporaries(*(w.name for w in WORKLOADS.values() if w.family == FUSED))
_BUILTINS = _without_edge_temporaries(*(name for name in WORKLOADS if name not in _FUSED))
# No user function writes a softmax to the edges.
_TWINNED = _without_edge_temporaries(*(name for name in _BUILTINS if name != "edge_softmax"))

_DGL_UDF = {
    name: Temporaries(8 if workload.family == FUSED else 5)
    for name, workload in WORKLOADS.items()
    if not workload.results_on_edges
}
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
# The backward pass of a scattered maximum also looks for the ties on every edge.
_PYG_MAXIMA_TRAINING = {"copy_u_max": Temporaries(6), "moments": Temporaries(7, node_rows=8)}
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
        Entry(EDGEWISE_IR, "edgewise_ir.Edgewise", _ALL, {}),
        Entry(EDGEWISE_BUILTIN, "edgewise_api.Builtins", _TWINNED, _with_backward(_BUILTINS)),
        Entry(
            EDGEWISE_UDF, "edgewise_api.UserFunctions", _TWINNED, _with_backward(_TWINNED | _FUSED)
        ),
        Entry(MOVES, "limit.Limit", _ALL, _ALL, computes_workload=False),
        Entry(PEAK, "peak.Peak", _ALL, _ALL, computes_workload=False),
        Entry(DENSE, "dense.DenseProducts", _DENSE, _DENSE, computes_workload=False),
        Entry(SPARSIFIER, "edgewise_ir.Sparsifier", _PLAIN_SUMS, {}),
        Entry("mkl", "mkl.Mkl", _MKL, _MKL_TRAINING, is_peer=True),
        Entry(
            "torch-csr", "torch_csr.TorchCsr", _TORCH_CSR, _with_backward(_TORCH_CSR), is_peer=True
        ),
        Entry(DGL, "dgl_api.Builtins", _DGL, _with_backward(_DGL), is_peer=True),
        Entry(
            "pyg", "pyg.PygEager", _PYG, _with_backward(_PYG) | _PYG_MAXIMA_TRAINING, is_peer=True
        ),
        Entry(
            TORCH_COMPILE,
            "pyg.PygCompiled",
            _PYG_COMPILED,
            _with_backward(_PYG_COMPILED),
            is_peer=True,
        ),
        Entry(DGL_UDF, "dgl_api.UserFunctions", {}, _DGL_UDF),
    )
}
PEERS = tuple(name for name, entry in ROSTER.items() if entry.is_peer)
