"""Samples and blocks, whose fields are lazy rows of their parent's.

Nothing is checked or copied. Sequences go by type id. The ids, of int32 or int64 and on any
device, are kept and must never change. The result is on the structures' device.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from edgewise.graphs.core import Graph
from edgewise.graphs.lazy import Frame, inherit
from edgewise.structure import Structure


def sample_of(
    parent: Graph,
    structures: Sequence[Structure],
    edge_ids: Sequence[Tensor],
    *,
    copy_ndata: bool = True,
    copy_edata: bool = True,
) -> Graph:
    """Some of the parent's edges among all its nodes, with their ids in ``edata[EID]``."""
    schema, old = parent._schema, parent._frames
    device, idtype = structures[0].device, structures[0].idtype
    frames = [inherit(old[part], None, device) if copy_ndata else {} for part in schema.node_parts]
    for part in schema.edge_parts:
        frames.append(inherit(old[part] if copy_edata else {}, edge_ids[part], device, idtype))
    return parent._with_structures(structures, None, frames)


def block_of(
    parent: Graph,
    structures: Sequence[Structure],
    src_ids: Sequence[Tensor],
    dst_ids: Sequence[Tensor],
    edge_ids: Sequence[Tensor | None],
    *,
    reverse: bool = False,
) -> Graph:
    """A block with each of the parent's node types on both sides, and ``NID`` and ``EID``.

    None stands for all of a relation's edges. With ``reverse``, each relation's ends are swapped.
    """
    schema, old = parent._schema, parent._frames
    device, idtype = structures[0].device, structures[0].idtype
    frames: list[Frame] = [
        inherit(old[part], side[part], device, idtype)
        for side in (src_ids, dst_ids)
        for part in schema.node_parts
    ]
    for part in schema.edge_parts:
        ids = edge_ids[part]
        if ids is None:
            ids = torch.arange(parent._counts[part], device=parent.device)
        frames.append(inherit(old[part], ids, device, idtype))
    counts = [ids.shape[0] for ids in (*src_ids, *dst_ids)]
    schema = schema.reversed if reverse else schema
    return parent._with_structures(structures, counts, frames, schema.of_block)
