"""What ``dgl.data.utils`` has: saving graphs, and splitting data sets."""

import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from torch.utils.data import Subset

from edgewise.errors import DGLError
from edgewise.files import load_graphs, load_labels, save_graphs

__all__ = [
    "Subset",
    "get_download_dir",
    "load_graphs",
    "load_labels",
    "save_graphs",
    "split_dataset",
]


def get_download_dir() -> str:
    """Where data sets are downloaded to: ``DGL_DOWNLOAD_DIR``, or ``~/.dgl``."""
    return os.environ.get("DGL_DOWNLOAD_DIR") or os.path.expanduser("~/.dgl")


def split_dataset(
    dataset: Any,
    frac_list: Sequence[float] | None = None,
    shuffle: bool = False,
    random_state: int | None = None,
) -> list[Subset[Any]]:
    """Consecutive parts, by default of 80%, 10% and 10%. The last gets what rounding leaves."""
    fractions = [0.8, 0.1, 0.1] if frac_list is None else list(frac_list)
    if not math.isclose(sum(fractions), 1, rel_tol=1e-5) or min(fractions) < 0:
        raise DGLError(f"frac_list must add up to 1, with no negative part, got {fractions}")
    count = len(dataset)
    order = np.random.RandomState(random_state).permutation(count) if shuffle else np.arange(count)
    stops = np.cumsum([int(count * fraction) for fraction in fractions])
    return [Subset(dataset, part.tolist()) for part in np.split(order, stops[:-1])]
