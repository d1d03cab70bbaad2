"""PyG's names, importable also on a PyTorch that no longer has TorchScript."""

from contextlib import ExitStack
from unittest import mock

import torch

with ExitStack() as stack:
    # On import, PyG scripts two pooling records. Message passing uses neither.
    if not hasattr(torch.jit, "script"):
        stack.enter_context(mock.patch.object(torch.jit, "script", lambda cls: cls, create=True))
    from torch_geometric import __version__ as version
    from torch_geometric.nn import MessagePassing
    from torch_geometric.nn.aggr.fused import FusedAggregation
    from torch_geometric.utils import softmax

__all__ = ["FusedAggregation", "MessagePassing", "softmax", "version"]
