"""Edgewise compiles graph message passing into fused kernels.

``edgewise.ir`` compiles programs in the ``graph`` dialect and calls them on NumPy arrays or
PyTorch tensors.
"""

from edgewise import ir

__all__ = ["ir"]
