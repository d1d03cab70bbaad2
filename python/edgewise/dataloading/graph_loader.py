"""Mini-batches of whole graphs."""

from collections.abc import Callable
from typing import Any

from torch.utils.data import DataLoader, DistributedSampler
from torch.utils.data._utils.collate import collate, default_collate_fn_map

from edgewise.batching import batch
from edgewise.errors import DGLError
from edgewise.graphs.dglgraph import DGLGraph


def _collate(items: list[Any]) -> Any:
    rules = {DGLGraph: lambda graphs, collate_fn_map: batch(graphs), **default_collate_fn_map}
    return collate(items, collate_fn_map=rules)


class GraphDataLoader(DataLoader[Any]):
    """PyTorch's ``DataLoader``, which also joins the graphs in its items with ``batch``.

    With ``use_ddp`` each process gets its own share of the items, shuffled by ``ddp_seed`` and
    ``set_epoch``.
    """

    def __init__(
        self,
        dataset: Any,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        use_ddp: bool = False,
        ddp_seed: int = 0,
        **kwargs: Any,
    ) -> None:
        if use_ddp:
            kwargs["sampler"] = DistributedSampler(
                dataset,
                shuffle=kwargs.pop("shuffle", False),
                seed=ddp_seed,
                drop_last=kwargs.get("drop_last", False),
            )
        if collate_fn is None and kwargs.get("batch_size", 1) is not None:
            collate_fn = _collate
        super().__init__(dataset, collate_fn=collate_fn, **kwargs)

    def set_epoch(self, epoch: int) -> None:
        """Choose the shuffle that all processes use. It needs ``use_ddp``."""
        if not isinstance(self.sampler, DistributedSampler):
            raise DGLError("set_epoch needs a loader made with use_ddp=True")
        self.sampler.set_epoch(epoch)
