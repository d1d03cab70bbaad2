"""Edgewise's `NeighborSampler` and `DataLoader`, with their defaults."""

import warnings
from typing import Any

import edgewise as ew
from benchmarks.sampling.library import WithDataLoader
from benchmarks.sampling.problem import FANOUTS

warnings.simplefilter("error", ew.FallbackWarning)


class Edgewise(WithDataLoader):
    api = ew

    def block_sampler(self, **options: Any) -> Any:
        return ew.dataloading.NeighborSampler(FANOUTS, **options)


def _compile_and_count(*arguments: Any, **options: Any) -> ew.ir.Module:
    Edgewise.compilations += 1
    return _compile(*arguments, **options)


# Every kernel comes through here, even one that the disk cache has.
_compile, ew.ir.compile = ew.ir.compile, _compile_and_count
