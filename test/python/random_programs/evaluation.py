"""The state of one evaluation in PyTorch.

Every tensor has one more axis than its IR type, in front. It runs over the edges or nodes that a
region is evaluated for, and has length 1 for a value that is the same for all of them.
"""

import torch

from .values import DTYPES, FLOATS


class Oracle:
    """Evaluates every float in f64, and never rounds."""

    def __init__(self):
        self._tensors = {}

    def __getitem__(self, value):
        return self._tensors[value.name]

    def __setitem__(self, value, tensor):
        self._tensors[value.name] = tensor.to(self.storage(value.dtype))

    def storage(self, dtype):
        return torch.float64 if dtype in FLOATS else DTYPES[dtype]

    def rounded(self, tensor, dtype):
        return tensor

    def accumulate(self, mailbox, kind):
        """The "sum" or "prod" of each node's messages."""
        return getattr(mailbox, kind)(1)


class ProgramPrecision(Oracle):
    """Evaluates in the program's dtypes, which shows how much error is PyTorch's own."""

    def __init__(self, backwards=False):
        super().__init__()
        self._backwards = backwards

    def storage(self, dtype):
        return torch.float32 if dtype in ("f16", "bf16") else DTYPES[dtype]

    def rounded(self, tensor, dtype):
        return tensor.to(DTYPES[dtype])

    def accumulate(self, mailbox, kind):
        # Message passing in PyTorch scatters, which adds one message at a time.
        messages = mailbox.flip(1) if self._backwards else mailbox
        slot = torch.zeros((), dtype=torch.int64).expand(messages.shape)
        total = torch.zeros_like(messages[:, :1])
        return total.scatter_reduce(1, slot, messages, kind, include_self=False)[:, 0]
