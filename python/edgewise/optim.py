"""DGL's optimisers of ``nn.NodeEmbedding``, which touch only the rows that were looked up.

As in DGL, a row's gradient is the mean over its look-ups, in all processes.
"""

import abc
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor

from edgewise import _native
from edgewise.errors import DGLError
from edgewise.kv import checkpoint
from edgewise.kv.arguments import Key, Rows, ValueType, type_of
from edgewise.kv.shards import Route
from edgewise.kv.updaters import STATE_NAMES, Adagrad, Adam, BuiltIn
from edgewise.nn.sparse_emb import NodeEmbedding, dgl_errors, zeros

__all__ = ["SparseAdagrad", "SparseAdam", "SparseGradOptimizer"]


class SparseGradOptimizer(abc.ABC):
    """With several processes, all must call each method but ``zero_grad`` together."""

    def __init__(self, params: Iterable[NodeEmbedding], **settings: Any) -> None:
        self._params = [params] if isinstance(params, NodeEmbedding) else list(params)
        if not self._params or not all(isinstance(p, NodeEmbedding) for p in self._params):
            found = [type(param).__name__ for param in self._params]
            raise DGLError(f"params must be one or more NodeEmbeddings, got {found}")
        names = [embedding.name for embedding in self._params]
        if len(set(names)) < len(names):
            raise DGLError(f"the embeddings must have distinct names, got {names}")
        self._workers = self._params[0].workers
        if len({embedding.workers.size for embedding in self._params}) > 1:
            raise DGLError("some of the embeddings were made before the process group, some after")
        self.param_groups = [settings]
        """Changes to it apply from the next step."""
        self._state_names = self._updater(settings).state_names
        for embedding in self._params:
            own = type_of(embedding.weight)
            steps = ValueType(own.shape[:1], torch.int32, own.device)
            embedding.set_optm_state(
                tuple(zeros(steps if part == "steps" else own) for part in self._state_names)
            )

    @abc.abstractmethod
    def _make_updater(self, settings: Mapping[str, Any]) -> BuiltIn: ...

    def _updater(self, settings: Mapping[str, Any]) -> BuiltIn:
        try:
            return self._make_updater(settings)
        except (TypeError, ValueError) as error:
            raise DGLError(*error.args) from None

    def _state_of(self, embedding: NodeEmbedding) -> dict[str, Tensor]:
        if len(embedding.optm_state or ()) != len(self._state_names):
            raise DGLError(f"another optimiser has taken over the embedding {embedding.name!r}")
        return dict(zip(self._state_names, embedding.optm_state or (), strict=True))

    def zero_grad(self) -> None:
        """Drops the gradients so far. Without it they build up, as PyTorch's do."""
        for embedding in self._params:
            embedding.reset_trace()

    @torch.no_grad()
    def step(self) -> None:
        """Updates the rows that have a gradient."""
        workers = self._workers
        with workers.lock:
            with workers.together("step") as agreement:
                updater = self._updater(self.param_groups[0])
                states = [self._state_of(embedding) for embedding in self._params]
                gradients = [_gradients_of(embedding) for embedding in self._params]
                if workers.size > 1:
                    joined = [*map(_joined, self._params, gradients)]
                    routes = [Route.to_owners(workers, ids, shape[0]) for shape, ids, _ in joined]
                    agreement.terms = repr(updater), [embedding.name for embedding in self._params]
                    agreement.note = [route.counts for route in routes]
            for index, embedding in enumerate(self._params):
                weight, own = embedding.weight, gradients[index]
                if workers.size > 1:
                    counts = [note[index] for note in agreement.notes]
                    own = [Rows(weight.shape, *routes[index].send(counts, joined[index].values))]
                state = map(states[index].get, STATE_NAMES)
                with dgl_errors(embedding.name):
                    _native.optimizer_apply(updater.settings(averages=True), [*own], weight, *state)
                torch.autograd.graph.increment_version(weight)

    def state_dict(self) -> dict[str, Any]:
        """The settings, and copies of the whole state on the CPU, in DGL's layout."""
        with self._workers.lock:
            state = {
                each.name: tuple(each.shard(part).whole() for part in self._state_of(each).values())
                for each in self._params
            }
        return {"state": state, "param_groups": [dict(self.param_groups[0])]}

    @torch.no_grad()
    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """The inverse of ``state_dict``. Every process passes the same one."""
        settings = dict(state_dict["param_groups"][0])
        if settings.keys() != self.param_groups[0].keys():
            raise DGLError(f"expected the settings {[*self.param_groups[0]]}, got {[*settings]}")
        self._updater(settings)
        copies: list[tuple[Tensor, Tensor]] = []
        for embedding in self._params:
            own = list(self._state_of(embedding).values())
            given = state_dict["state"].get(embedding.name, ())
            expected = [embedding.shard(part).shape for part in own]
            if (found := [tuple(part.shape) for part in given]) != expected:
                raise DGLError(
                    f"the state of {embedding.name!r} must have the shapes {expected}, got {found}"
                )
            copies += zip(own, given, strict=True)
        for part, whole in copies:
            part.copy_(whole[self._workers.rank :: self._workers.size])
        self.param_groups[0].update(settings)

    def save(self, path: checkpoint.Path, extra: Any = None) -> None:
        """As ``KVStore.save``, for the embeddings and their state. No process holds all rows."""
        with self._workers.lock:
            updater = self._updater(self.param_groups[0])
            checkpoint.save(path, self._workers, self._entries(), updater, extra)

    def load(self, path: checkpoint.Path) -> Any:
        """Restores the embeddings, their state and the settings. Returns ``extra``."""
        with self._workers.lock, checkpoint.opened(path, self._workers) as saved:
            types: dict[Key, ValueType] = {
                each.name: type_of(each.weight)._replace(shape=each.shape) for each in self._params
            }
            saved.require_fit(types, self._updater(self.param_groups[0]))
            saved.restore(self._entries())
            if saved.updater:
                group = self.param_groups[0]
                group.update({k: v for k, v in vars(saved.updater).items() if k in group})
            return saved.extra()

    def _entries(self) -> checkpoint.Entries:
        return {
            each.name: {
                part: each.shard(array)
                for part, array in {"value": each.weight, **self._state_of(each)}.items()
            }
            for each in self._params
        }


def _gradients_of(embedding: NodeEmbedding) -> list[Rows]:
    """On the embedding's device, where the ids are."""
    width = embedding.embedding_dim
    gradients = [(ids, rows.grad) for ids, rows in embedding.trace if rows.grad is not None]
    return [
        Rows(embedding.shape, ids, rows.detach().to_dense().reshape(len(ids), width).to(ids.device))
        for ids, rows in gradients
    ]


def _joined(embedding: NodeEmbedding, gradients: list[Rows]) -> Rows:
    weight = embedding.weight
    ids = torch.cat([weight.new_empty(0, dtype=torch.int64), *[g.ids for g in gradients]])
    rows = torch.cat([weight[:0], *[g.values for g in gradients]])
    return Rows(embedding.shape, ids, rows)


class SparseAdagrad(SparseGradOptimizer):
    """``kv.Adagrad`` on the looked-up rows."""

    def __init__(self, params: Iterable[NodeEmbedding], lr: float, eps: float = 1e-10) -> None:
        super().__init__(params, lr=lr, eps=eps)

    def _make_updater(self, settings: Mapping[str, Any]) -> BuiltIn:
        return Adagrad(settings["lr"], settings["eps"])


class SparseAdam(SparseGradOptimizer):
    """``kv.Adam`` on the looked-up rows. ``use_uva`` and ``dtype`` have no effect."""

    def __init__(
        self,
        params: Iterable[NodeEmbedding],
        lr: float,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        use_uva: bool | None = None,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        if dtype not in (torch.float16, torch.float32):
            raise DGLError(f"dtype must be torch.float16 or torch.float32, got {dtype}")
        super().__init__(params, lr=lr, betas=betas, eps=eps)

    def _make_updater(self, settings: Mapping[str, Any]) -> BuiltIn:
        return Adam(settings["lr"], settings["betas"], settings["eps"])
