"""Edgewise as its users call it, with builtins and with user functions."""

import warnings

import edgewise
from benchmarks.contenders import user_functions
from benchmarks.contenders.base import Call
from benchmarks.contenders.builtin_layers import BuiltinLayers
from benchmarks.contenders.dgl_style import DglStyle
from edgewise import ir
from edgewise.errors import FallbackWarning


class _Edgewise(DglStyle):
    def __init__(self, layers: object) -> None:
        super().__init__(edgewise, layers)
        warnings.simplefilter("error", FallbackWarning)

    def set_threads(self, threads: int) -> None:
        super().set_threads(threads)
        ir.set_num_threads(threads)

    def warm_up(self, call: Call) -> None:
        with self.setup("first call"):
            call()

    def drop_scratch(self) -> None:
        ir.release_workspace()


class Builtins(_Edgewise):
    def __init__(self) -> None:
        super().__init__(BuiltinLayers(edgewise))


class UserFunctions(_Edgewise):
    def __init__(self) -> None:
        super().__init__(user_functions)
