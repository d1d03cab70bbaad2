"""The citation data sets, and the base class for a user's own, as in ``dgl.data``."""

from edgewise.data import utils
from edgewise.data.citation_graph import (
    CitationGraphDataset,
    CiteseerGraphDataset,
    CoraGraphDataset,
    PubmedGraphDataset,
)
from edgewise.data.dgl_dataset import DGLDataset

__all__ = [
    "CitationGraphDataset",
    "CiteseerGraphDataset",
    "CoraGraphDataset",
    "DGLDataset",
    "PubmedGraphDataset",
    "utils",
]
