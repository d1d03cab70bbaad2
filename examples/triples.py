"""The R-GCN example's data: FB15k-237 or, where that cannot be had, a generated graph."""

import warnings

import torch
from torch import Tensor

import edgewise as dgl


def load() -> tuple[str, Tensor]:
    """A name to print, and a row of (head, relation, tail) for each triple."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*only the training triples")
            g = dgl.data.FB15k237Dataset(reverse=False, verbose=False)[0]
    except dgl.DGLError as error:
        print(f"FB15k-237 is not available: {error}")
        return "a generated graph (not FB15k-237)", generate()
    heads, tails = g.edges()
    return "FB15k-237", torch.stack([heads, g.edata["etype"], tails], 1)


def generate(groups: int = 20, per_group: int = 10, relations: int = 6) -> Tensor:
    """Each relation leads from every group of entities to one other group."""
    torch.manual_seed(0)
    entities = groups * per_group
    targets = torch.stack([torch.randperm(groups) for _ in range(relations)])
    heads, kinds, members = (
        torch.randint(count, (20 * entities,)) for count in (entities, relations, per_group)
    )
    tails = members * groups + targets[kinds, heads % groups]
    return torch.unique(torch.stack([heads, kinds, tails], 1), dim=0)  # type: ignore[no-any-return]
