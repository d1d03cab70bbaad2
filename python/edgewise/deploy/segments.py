"""A graph's batch while a model is exported, when every count is a symbol. Dynamo traces this."""

import torch
from torch import Tensor

from edgewise.graphs.segments import Segments
from edgewise.structure import Structure
from edgewise.symbolic import SymbolicStructure


class SymbolicSegments(Segments):
    """``owners`` has the segment of each row, among ``count`` segments."""

    def __init__(self, owners: Tensor, count: int) -> None:
        self._owners = owners
        self.lengths = owners.new_zeros(count).index_add(0, owners, torch.ones_like(owners))

    def owners(self) -> Tensor:
        return self._owners

    def spread(self, values: Tensor) -> Tensor:
        return values.index_select(0, self._owners)

    @property
    def structure(self) -> Structure:
        owners = self._owners
        return SymbolicStructure(
            torch.zeros_like(owners), owners, 1, len(self.lengths), torch.int64
        )
