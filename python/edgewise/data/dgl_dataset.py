"""The base class of data sets."""

import hashlib
import os
import warnings
from collections.abc import Callable
from typing import Any

from torch.utils.data import Dataset

from edgewise.base import DGLWarning
from edgewise.data.utils import get_download_dir

Folder = str | os.PathLike[str] | None
Transform = Callable[[Any], Any] | None


class DGLDataset(Dataset[Any]):
    """A subclass defines ``process``, ``__getitem__`` and ``__len__``.

    The constructor calls ``load`` if ``has_cache()`` and not ``force_reload``. Otherwise, or if
    that fails, it calls ``download``, unless ``raw_path`` exists, and then ``process`` and
    ``save``. A subclass applies ``self._transform`` itself.
    """

    def __init__(
        self,
        name: str,
        url: str | None = None,
        raw_dir: Folder = None,
        save_dir: Folder = None,
        hash_key: object = (),
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform = None,
    ) -> None:
        self._name = name
        self._raw_dir = get_download_dir() if raw_dir is None else os.fspath(raw_dir)
        self._save_dir = self._raw_dir if save_dir is None else os.fspath(save_dir)
        self._transform = transform
        self.url = url
        self.verbose = verbose
        self.hash = hashlib.sha1(str(hash_key).encode()).hexdigest()[:8]
        if self.has_cache() and not force_reload:
            try:
                self.load()
                return
            except Exception as error:
                message = f"rebuilding {name}, whose cache did not load: {error}"
                warnings.warn(message, DGLWarning, stacklevel=2)
        if type(self).download is not DGLDataset.download and not os.path.exists(self.raw_path):
            os.makedirs(self.raw_dir, exist_ok=True)
            self.download()
        self.process()
        self.save()

    @property
    def name(self) -> str:
        """The data set's name."""
        return self._name

    @property
    def raw_dir(self) -> str:
        """The folder for downloads."""
        return self._raw_dir

    @property
    def save_dir(self) -> str:
        """The folder for processed files."""
        return self._save_dir

    @property
    def raw_path(self) -> str:
        """This data set's own folder in ``raw_dir``."""
        return os.path.join(self.raw_dir, self.name)

    @property
    def save_path(self) -> str:
        """This data set's own folder in ``save_dir``."""
        return os.path.join(self.save_dir, self.name)

    def download(self) -> None:
        """Fetch the raw files."""

    def process(self) -> None:
        """Build the graphs."""
        raise NotImplementedError(f"{type(self).__name__} must define process")

    def save(self) -> None:
        """Store what ``process`` built."""

    def has_cache(self) -> bool:
        """Whether ``load`` has something to read."""
        return False

    def load(self) -> None:
        """Read what ``save`` stored."""

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} must define __len__")

    def __repr__(self) -> str:
        return f'Dataset("{self.name}", num_graphs={len(self)})'
