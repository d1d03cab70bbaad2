"""DGL's table of learned node embeddings."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from edgewise.devices import CPU, Device, as_device
from edgewise.errors import DGLError
from edgewise.graphs.ids import as_count
from edgewise.kv import workers
from edgewise.kv.arguments import ValueType
from edgewise.kv.shards import Route, Shard, check_row_ids, own_rows, read_own_rows, take
from edgewise.missing import lacks
from edgewise.sparse import row_sparse_tensor
from edgewise.sparse.inputs import as_index, as_values


def zeros(kind: ValueType) -> Tensor:
    """From the runtime, which asks for huge pages: a step's rows are each on another page."""
    with torch.inference_mode(False):
        return row_sparse_tensor([], [], kind.shape, kind.dtype, kind.device).to_dense()


@contextlib.contextmanager
def dgl_errors(name: str) -> Iterator[None]:
    """Gives the store's errors DGL's type."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise DGLError(f"the embedding {name!r}: {error}") from None


class NodeEmbedding:
    """Rows of float32 for ``optim.SparseAdam`` or ``SparseAdagrad`` to update. They start as zeros.

    ``init_func`` gets the whole table, in the first process, and fills or replaces it. For a table
    too large for that, ``init_rows`` gets each process's ids and returns those rows.

    If ``torch.distributed`` has several processes, each holds a share of the rows, and all must
    make the same calls in the same order. After ``timeout`` seconds they raise ``kv.WorkerError``.
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        name: str,
        init_func: Callable[[Tensor], Tensor | None] | None = None,
        device: Device = None,
        partition: None = None,
        *,
        init_rows: Callable[[Tensor], Tensor] | None = None,
        timeout: float = workers.DEFAULT_TIMEOUT,
    ) -> None:
        if partition is not None:
            raise DGLError(lacks("NodeEmbedding's partition; rows are dealt out by remainder"))
        if init_func and init_rows:
            raise DGLError("give init_func or init_rows, not both")
        if not isinstance(name, str):
            raise DGLError(f"an embedding's name must be a string, got {name!r}")
        self.name = name
        self.num_embeddings = as_count(num_embeddings, "num_embeddings")
        self.embedding_dim = as_count(embedding_dim, "embedding_dim")
        self.optm_state: tuple[Tensor, ...] | None = None
        self.workers = workers.current(timeout)
        # The look-ups that have a gradient, by the identity of their rows.
        self._trace: dict[int, tuple[Tensor, Tensor]] = {}

        with self.workers.lock, torch.no_grad(), dgl_errors(name):
            with self.workers.together("NodeEmbedding") as agreement:
                home = as_device(device, CPU)
                count = len(own_rows(self.workers, self.num_embeddings))
                self._weight = zeros(ValueType((count, self.embedding_dim), torch.float32, home))
                agreement.terms = name, self.shape, home.type, init_func is None
                if init_rows:
                    own = read_own_rows(self.workers, init_rows, self.num_embeddings)[1]
                    self._weight.copy_(_checked(own, self._weight.shape, "init_rows"))
                whole = self._initial_table(init_func) if init_func else None
            for piece in self.shard(self._weight).pieces() if init_func else ():
                self.shard(self._weight).write(piece, None if whole is None else whole[piece])

    def _initial_table(self, init_func: Callable[[Tensor], Tensor | None]) -> Tensor | None:
        if self.workers.rank:
            return None
        table = (
            self._weight if self.workers.size == 1 else torch.zeros(self.shape, dtype=torch.float32)
        )
        made = init_func(table)
        return table if made is None else _checked(made, self.shape, "init_func")

    @property
    def shape(self) -> tuple[int, int]:
        """That of the whole table."""
        return self.num_embeddings, self.embedding_dim

    @property
    def weight(self) -> Tensor:
        """The table itself, or with several processes this one's rows: ``rank::world_size``."""
        return self._weight

    emb_tensor = weight

    @property
    def rank(self) -> int:
        """As in DGL, -1 without ``torch.distributed``."""
        return self.workers.rank if torch.distributed.is_initialized() else -1

    @property
    def world_size(self) -> int:
        """As in DGL, 0 without ``torch.distributed``."""
        return self.workers.size if torch.distributed.is_initialized() else 0

    @property
    def trace(self) -> list[tuple[Tensor, Tensor]]:
        """The ids and the rows of each look-up that has had a gradient since the last reset."""
        return list(self._trace.values())

    def reset_trace(self) -> None:
        """Drops those gradients."""
        for _, rows in self.trace:
            rows.grad = None
        self._trace.clear()

    def set_optm_state(self, state: tuple[Tensor, ...]) -> None:
        """An optimiser's tensors, each with a row for each of ``weight``."""
        self.optm_state = state

    def shard(self, local: Tensor) -> Shard:
        """``weight``, or a part of the state, as this process's share of the whole."""
        return Shard(self.workers, local, self.num_embeddings)

    def __repr__(self) -> str:
        return f"NodeEmbedding({self.num_embeddings}, {self.embedding_dim}, {self.name!r})"

    @torch._compile._disable_dynamo  # torch.compiler.disable would import Dynamo for every user.
    def __call__(self, node_ids: Any, device: Device = CPU) -> Tensor:
        """A copy of each id's row, whose gradient the optimiser will use."""
        with self.workers.lock, dgl_errors(self.name):
            with self.workers.together("a look-up") as agreement:
                target, ids = as_device(device, CPU), as_index(node_ids, "the ids")
                flat = ids.reshape(-1).to(self._weight.device, copy=True)
                if self.workers.size == 1:
                    check_row_ids(flat, self.num_embeddings)
                else:
                    route = Route.to_owners(self.workers, flat, self.num_embeddings)
                    agreement.terms, agreement.note = self.name, route.counts
            serve = functools.partial(take, self._weight)
            rows = serve(flat) if self.workers.size == 1 else route.fetch(agreement.notes, serve)
        rows = rows.view(*ids.shape, self.embedding_dim).to(target).detach()
        if torch.is_grad_enabled():
            rows.requires_grad_().register_post_accumulate_grad_hook(  # type: ignore[no-untyped-call]
                functools.partial(self._record, flat)
            )
        return rows

    def _record(self, ids: Tensor, rows: Tensor) -> None:
        self._trace[id(rows)] = ids, rows

    def all_set_embedding(self, values: Any) -> None:
        """Sets the whole table. Every process passes the same values."""
        with self.workers.lock, torch.no_grad(), dgl_errors(self.name):
            with self.workers.together("all_set_embedding"):
                whole = _checked(values, self.shape, "the values")
            self._weight.copy_(whole[self.workers.rank :: self.workers.size])

    def all_get_embedding(self) -> Tensor:
        """A copy of the whole table on the CPU, in every process."""
        with self.workers.lock:
            return self.shard(self._weight).whole()


def _checked(values: Any, shape: tuple[int, ...], source: str) -> Tensor:
    tensor = as_values(values)
    if tensor.shape != shape:
        raise ValueError(f"expected shape {list(shape)} from {source}, got {list(tensor.shape)}")
    return tensor
