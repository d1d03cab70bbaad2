"""Compile ``graph`` dialect text, and call it on NumPy arrays or PyTorch tensors.

>>> import numpy as np
>>> from edgewise import ir
>>> neighbor_sum = ir.compile('''
...   func.func @sum(%g: !graph.graph<i64>, %x: tensor<?xf64>) -> tensor<?xf64> {
...     %h = graph.update_all %g : !graph.graph<i64> src(%x : tensor<?xf64>)
...         message copy_u reduce sum -> tensor<?xf64>
...     return %h : tensor<?xf64>
...   }''')
>>> graph = ir.Graph(np.array([0, 1, 1]), np.array([2, 2, 0]), 3)
>>> neighbor_sum(graph, np.array([1.0, 10.0, 100.0]))
array([10.,  0., 11.])

For an NVIDIA GPU, compile with ``gpu=ir.gpu_architecture()``, and pass ``graph.to("cuda")`` and
CUDA tensors, or any other library's CUDA arrays.
"""

from edgewise import _native
from edgewise._native import (
    CompileError,
    DeviceArray,
    Function,
    Graph,
    Module,
    gpu_architecture,
    load,
    release_workspace,
    set_num_threads,
    workspace_bytes,
)
from edgewise.forking import end_the_pool_before_forks
from edgewise.interrupting import interruptible

compile = interruptible(_native.compile)
end_the_pool_before_forks()

__all__ = [
    "CompileError",
    "DeviceArray",
    "Function",
    "Graph",
    "Module",
    "compile",
    "gpu_architecture",
    "load",
    "release_workspace",
    "set_num_threads",
    "workspace_bytes",
]
