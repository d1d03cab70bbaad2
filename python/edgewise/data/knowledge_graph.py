"""The training triples of FB15k-237 (Toutanova and Chen, 2015)."""

import warnings
from pathlib import Path

import torch

from edgewise.base import DGLWarning
from edgewise.convert import graph
from edgewise.data.dgl_dataset import Folder, Transform
from edgewise.data.single_graph import SingleGraphDataset, arrays_in, data_folders
from edgewise.devices import CPU
from edgewise.errors import DGLError
from edgewise.graphs.ids import as_count, as_ids

_FILE = "fb15k237.npz"


class FB15k237Dataset(SingleGraphDataset):
    """One graph of 14,541 entities, with an edge from head to tail for each training triple.

    The edge field "etype" is one of ``num_rels`` relations. With ``reverse``, the inverse triples
    follow in the same order, with the types from ``num_rels`` on. "train_mask" is true for every
    edge, and "train_edge_mask" for those that are no inverse.

    The data comes from ``fb15k237.npz`` in ``raw_dir`` or in the folder ``EDGEWISE_DATA``. That
    has no validation or test triples, so their masks are all false, which a ``DGLWarning`` says.
    """

    def __init__(
        self,
        reverse: bool = True,
        raw_dir: Folder = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform = None,
    ) -> None:
        self.reverse = reverse
        super().__init__("FB15k-237", raw_dir=raw_dir, verbose=verbose, transform=transform)

    def process(self) -> None:
        path = self._find()
        with arrays_in(path, "a knowledge graph") as arrays:
            self.num_nodes = as_count(arrays["num_nodes"], "num_nodes")
            self.num_rels = as_count(arrays["num_etypes"], "num_etypes")
            limits = {"src": self.num_nodes, "dst": self.num_nodes, "etype": self.num_rels}
            src, dst, etype = (as_ids(arrays[n], limits[n], n, CPU).long() for n in limits)
            if not len(src) == len(dst) == len(etype):
                lengths = f"{len(src)}, {len(dst)} and {len(etype)}"
                raise DGLError(f"src, dst and etype must have one length, got {lengths}")
        count = len(src)
        if self.reverse:
            src, dst = torch.cat([src, dst]), torch.cat([dst, src])
            etype = torch.cat([etype, etype + self.num_rels])
        self._graph = g = graph((src, dst), num_nodes=self.num_nodes)
        g.ndata["ntype"] = torch.zeros(self.num_nodes, dtype=torch.int64)
        g.edata["etype"] = etype
        g.edata["train_edge_mask"] = torch.arange(len(src)) < count
        g.edata["train_mask"] = torch.ones(len(src), dtype=torch.bool)
        for name in "valid_edge_mask", "test_edge_mask", "val_mask", "test_mask":
            g.edata[name] = torch.zeros(len(src), dtype=torch.bool)
        warnings.warn(
            f"{path} has only the training triples, so the validation and test masks are all "
            "false. To measure accuracy, hold out some of the edges.",
            DGLWarning,
            stacklevel=4,
        )
        if self.verbose:
            sizes = f"{self.num_nodes} entities, {self.num_rels} relations"
            print(f"{self.name}: {sizes}, {count} training triples")

    def _find(self) -> Path:
        folders = [folder.resolve() for folder in (Path(self.raw_dir), *data_folders())]
        for folder in folders:
            if (folder / _FILE).is_file():
                return folder / _FILE
        raise DGLError(
            f"there is no {_FILE} in {sorted(set(map(str, folders)))}. "
            "Set EDGEWISE_DATA to a folder with that file."
        )
