"""DGL, with builtins and with user functions."""

import dgl

from benchmarks.contenders import user_functions
from benchmarks.contenders.builtin_layers import BuiltinLayers
from benchmarks.contenders.dgl_style import DglStyle


class _Dgl(DglStyle):
    def version(self) -> str:
        return f"DGL {dgl.__version__} on {super().version()}"

    def set_threads(self, threads: int) -> None:
        super().set_threads(threads)
        dgl.utils.set_num_threads(threads)


class Builtins(_Dgl):
    def __init__(self) -> None:
        super().__init__(dgl, BuiltinLayers(dgl))


class UserFunctions(_Dgl):
    def __init__(self) -> None:
        super().__init__(dgl, user_functions)
