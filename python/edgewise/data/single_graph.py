"""What the built-in data sets share: each is one graph, which may be in a NumPy archive."""

import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from edgewise.data.dgl_dataset import DGLDataset
from edgewise.errors import DGLError
from edgewise.graphs.dglgraph import DGLGraph

_UNREADABLE = (
    DGLError,
    KeyError,
    ValueError,
    TypeError,
    EOFError,
    OSError,
    RuntimeError,
    BadZipFile,
    zlib.error,
)


def data_folders() -> list[Path]:
    """Where archives are looked for, after a data set's ``raw_dir``."""
    if folder := os.environ.get("EDGEWISE_DATA"):
        return [Path(folder).expanduser()]
    # The default is relative to the working directory, or to the checkout that holds this file.
    checkout = Path(__file__).parent / "../../.."
    return [start / "../shared/data" for start in (Path(), checkout)]


@contextmanager
def arrays_in(path: Path, kind: str) -> Iterator[Mapping[str, Any]]:
    """An archive's arrays. A failure to read or use them is a ``DGLError`` that names the file."""
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            yield arrays
    except _UNREADABLE as error:
        raise DGLError(f"{path} cannot be read as {kind}: {error}") from error


class SingleGraphDataset(DGLDataset):
    """``process`` sets ``_graph``. The transform is applied on each access."""

    _graph: DGLGraph

    def __getitem__(self, idx: int) -> Any:
        if idx != 0:
            raise IndexError(f"the data set has one graph, at index 0, got {idx}")
        return self._graph if self._transform is None else self._transform(self._graph)

    def __len__(self) -> int:
        return 1
