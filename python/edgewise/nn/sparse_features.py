"""What lets a layer take sparse features, by applying its linear maps before it sends anything."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from edgewise.errors import DGLError
from edgewise.graphs.fields import Fields
from edgewise.nn.messages import Features
from edgewise.nn.parts import map_features
from edgewise.rows import REMEDY, Rows, as_rows, is_sparse


def as_features(feat: Features) -> Features:
    """The features, with any sparse matrix of PyTorch or SciPy as a ``SparseTensor``."""
    return map_features(as_rows, feat)


def has_sparse(feat: Features) -> bool:
    """Whether the one tensor, or either of the pair, is sparse."""
    return any(map(is_sparse, feat)) if isinstance(feat, tuple) else is_sparse(feat)


def sparse_refusal(layer: nn.Module, name: str, condition: str = "") -> DGLError:
    """The error of a layer that has no linear map to begin with."""
    subject = f"{type(layer).__name__} {condition}".rstrip()
    return DGLError(f"{subject} cannot take a sparse {name}: {REMEDY}")


def require_dense(layer: nn.Module, name: str, feat: Features) -> None:
    """Refuse sparse features as the argument ``name``."""
    if has_sparse(as_features(feat)):
        raise sparse_refusal(layer, name)


def has_plain_weights(edge_weight: Tensor | None) -> bool:
    """False for a weight for each feature, which a linear map cannot move past."""
    return not isinstance(edge_weight, Tensor) or edge_weight.shape[1:][-1:] in ((), (1,))


def require_plain_weights(layer: nn.Module, edge_weight: Tensor | None) -> None:
    """Refuse a weight for each feature."""
    if edge_weight is not None and not has_plain_weights(edge_weight):
        shape = tuple(edge_weight.shape)
        raise sparse_refusal(layer, "feat", f"with an edge_weight of shape {shape}")


def steps_from_linear(layer: nn.Module, function: object, name: str) -> list[Any]:
    """What ``function`` applies in turn. The first is an ``nn.Linear`` that may be taken apart."""
    steps = [function]
    while acts_as(nn.Sequential, steps[0]) and (inner := [*steps[0]]):  # type: ignore[misc]
        steps[:1] = inner
    if not acts_as(nn.Linear, steps[0]):
        raise sparse_refusal(
            layer, "feat", f"whose {name} does not begin with an nn.Linear that has no hooks"
        )
    return steps


def acts_as(kind: type[nn.Module], module: object) -> bool:
    """Whether calling the module runs ``kind.forward`` and no hook."""
    return (
        isinstance(module, kind)
        and type(module).forward is kind.forward
        and not (module._forward_pre_hooks or module._forward_hooks)
        and not (module._backward_pre_hooks or module._backward_hooks)
    )


def node_fields(feat: Rows, **maps: nn.Module) -> Fields:
    """The fields that ``mapped`` reads: dense features, or each map's result for sparse ones."""
    rows = as_rows(feat)
    return {name: each(rows) for name, each in maps.items()} if is_sparse(rows) else {"h": rows}


def mapped(linear: nn.Module, fields: Mapping[str, Tensor], name: str) -> Tensor:
    """In a message function, the result of the map that ``node_fields`` got under that name."""
    return fields[name] if name in fields else linear(fields["h"])
