"""Message passing on bare tensors, as in ``dgl.ops``.

Beside the general functions there are their named forms, such as ``copy_u_sum(g, x)``,
``u_mul_e_max(g, x, y)`` and ``u_dot_v(g, x, y)``.
"""

from typing import TYPE_CHECKING

from edgewise.ops.general import edge_softmax, gsddmm, gspmm, segment_reduce, segment_softmax
from edgewise.ops.named import Form, named_forms
from edgewise.ops.typed import gather_mm, segment_mm

_NAMED_FORMS = named_forms()
globals().update(_NAMED_FORMS)

if TYPE_CHECKING:

    def __getattr__(name: str) -> Form: ...


__all__ = ["edge_softmax", "gsddmm", "gspmm", "segment_reduce", "segment_softmax"]
__all__ += ["gather_mm", "segment_mm"]
__all__ += list(_NAMED_FORMS)
