"""The built-in data sets, and the base class for a user's own, as in ``dgl.data``."""

from edgewise.data import utils
from edgewise.data.citation_graph import (
    CitationGraphDataset,
    CiteseerGraphDataset,
    CoraGraphDataset,
    PubmedGraphDataset,
)
from edgewise.data.dgl_dataset import DGLDataset
from edgewise.data.knowledge_graph import FB15k237Dataset

__all__ = [
    "CitationGraphDataset",
    "CiteseerGraphDataset",
    "CoraGraphDataset",
    "DGLDataset",
    "FB15k237Dataset",
    "PubmedGraphDataset",
    "utils",
]
