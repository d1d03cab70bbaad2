"""MXNet's key-value store, where gradients are summed and weights are read back.

>>> import torch
>>> import edgewise as ew
>>> store = ew.kv.create("local")
>>> store.init("w", torch.zeros(2))
>>> store.set_updater(ew.kv.SGD(lr=0.5))
>>> store.push("w", [torch.ones(2), torch.ones(2)])
>>> store.pull("w")
tensor([-1., -1.])
"""

from edgewise.kv.distributed import DistributedStore
from edgewise.kv.store import KVStore
from edgewise.kv.updaters import SGD, Adagrad, Adam
from edgewise.kv.workers import DEFAULT_TIMEOUT, Group, WorkerError

__all__ = ["SGD", "Adagrad", "Adam", "KVStore", "WorkerError", "create"]


def create(name: str = "local", *, timeout: float = DEFAULT_TIMEOUT) -> KVStore:
    """A store that sums in host memory ("local"), on GPUs ("device") or over processes.

    Every process makes a "dist_sync" store together. Its calls raise ``WorkerError`` if they have
    waited ``timeout`` seconds for another process.
    """
    if name in ("local", "device"):
        return KVStore(name)
    if name in ("dist_sync", "dist_device_sync"):
        return DistributedStore(name, Group(timeout))
    raise ValueError(f"the store's type must be 'local', 'device' or 'dist_sync', got {name!r}")
