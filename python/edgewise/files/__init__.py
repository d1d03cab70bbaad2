"""Graphs in files: other programs' formats, which are read, and Edgewise's own."""

from edgewise.files.reading import read_graph
from edgewise.files.saving import load_graphs, load_labels, save_graphs

__all__ = ["load_graphs", "load_labels", "read_graph", "save_graphs"]
