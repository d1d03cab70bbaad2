"""Cora, Citeseer and Pubmed, with the split of Yang, Cohen and Salakhutdinov (2016)."""

from pathlib import Path

import torch

from edgewise import sparse
from edgewise.data import planetoid
from edgewise.data.dgl_dataset import Folder, Transform
from edgewise.data.single_graph import SingleGraphDataset, data_folders
from edgewise.errors import DGLError
from edgewise.graphs.dglgraph import DGLGraph

_PYG_NAMES = {"cora": "Cora", "citeseer": "CiteSeer", "pubmed": "PubMed"}


class CitationGraphDataset(SingleGraphDataset):
    """One graph of papers, with the fields "feat", "label", "train_mask", "val_mask", "test_mask".

    Each row of "feat" adds up to 1, or is 0. The graph has both directions of every citation or,
    without ``reverse_edge``, only the one from the lower id. ``reorder`` renumbers the nodes by
    reverse Cuthill-McKee. ``transform`` is applied on each access. With ``sparse_features``, "feat"
    is a CSR ``SparseTensor``.

    The data comes from ``NAME.npz`` in ``raw_dir`` or in the folder ``EDGEWISE_DATA``, or else
    through PyG's ``Planetoid``, which downloads it into ``raw_dir``.
    """

    def __init__(
        self,
        name: str,
        raw_dir: Folder = None,
        force_reload: bool = False,
        verbose: bool = True,
        reverse_edge: bool = True,
        transform: Transform = None,
        reorder: bool = False,
        *,
        sparse_features: bool = False,
    ) -> None:
        if name.lower() not in _PYG_NAMES:
            raise DGLError(f"the name must be one of {list(_PYG_NAMES)}, got {name!r}")
        self.reverse_edge = reverse_edge
        self._reorder = reorder
        self._sparse_features = sparse_features
        self._force_reload = force_reload
        super().__init__(name.lower(), raw_dir=raw_dir, verbose=verbose, transform=transform)

    def process(self) -> None:
        graph = self._read()
        totals = graph.ndata["feat"].sum(1, keepdim=True)
        graph.ndata["feat"] = graph.ndata["feat"] * torch.where(totals == 0, 0, 1 / totals)
        if not self.reverse_edge:
            src, dst = graph.edges()
            graph.remove_edges((src > dst).nonzero()[:, 0])
        if self._reorder:
            from scipy.sparse.csgraph import reverse_cuthill_mckee

            order = reverse_cuthill_mckee(graph.adj_external(scipy_fmt="csr"))
            graph = graph.subgraph(order, store_ids=False)
        if self._sparse_features:
            graph.ndata["feat"] = sparse.to_sparse_csr(graph.ndata["feat"])
        self._graph = graph
        self.num_classes = self.num_labels = int(graph.ndata["label"].max()) + 1
        if self.verbose:
            sizes = [int(graph.ndata[f"{split}_mask"].sum()) for split in planetoid.SPLITS]
            print(
                f"{self.name}: {graph.num_nodes()} nodes, {graph.num_edges()} edges, "
                f"{graph.ndata['feat'].shape[1]} features, {self.num_classes} classes, "
                f"split {'/'.join(map(str, sizes))}"
            )

    def _read(self) -> DGLGraph:
        folders, pyg_name = [Path(self.raw_dir)], _PYG_NAMES[self.name]
        if not Path(self.raw_dir, pyg_name, "processed").is_dir():
            folders += data_folders()
        paths = [(folder / f"{self.name}.npz").resolve() for folder in folders]
        for path in paths:
            if path.is_file():
                return planetoid.read_npz(path)
        try:
            return planetoid.read_with_pyg(pyg_name, self.raw_dir, self._force_reload)
        except (ImportError, OSError) as error:
            raise DGLError(
                f"there is no {self.name}.npz in {sorted({str(path.parent) for path in paths})}, "
                f"and PyG's loader failed: {error}. Set EDGEWISE_DATA to a folder with that file, "
                "or install torch-geometric and let it download the data."
            ) from error


class _NamedCitationGraph(CitationGraphDataset):
    _NAME: str

    def __init__(
        self,
        raw_dir: Folder = None,
        force_reload: bool = False,
        verbose: bool = True,
        reverse_edge: bool = True,
        transform: Transform = None,
        reorder: bool = False,
        *,
        sparse_features: bool = False,
    ) -> None:
        options = raw_dir, force_reload, verbose, reverse_edge, transform, reorder
        super().__init__(self._NAME, *options, sparse_features=sparse_features)


class CoraGraphDataset(_NamedCitationGraph):
    """2,708 papers, 10,556 edges, 1,433 features and 7 classes. See ``CitationGraphDataset``."""

    _NAME = "cora"


class CiteseerGraphDataset(_NamedCitationGraph):
    """3,327 papers, 9,104 edges, 3,703 features and 6 classes. See ``CitationGraphDataset``."""

    _NAME = "citeseer"


class PubmedGraphDataset(_NamedCitationGraph):
    """19,717 papers, 88,648 edges, 500 features and 3 classes. See ``CitationGraphDataset``.

    A file that has features for only some nodes loads with a ``DGLWarning``.
    """

    _NAME = "pubmed"
