"""DGL's module names, for the same module objects as Edgewise's own."""

import importlib
import importlib.abc
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

from edgewise.missing import lacks, report_missing_names

# The modules that DGL has too, below the package.
_SHARED = [
    *("base", "convert", "dataloading", "function", "generators", "ops", "random", "readout"),
    *("subgraph", "udf", "utils"),
    *("data", "data.citation_graph", "data.dgl_dataset", "data.utils"),
    *("nn", "nn.conv", "nn.functional", "nn.glob", "nn.hetero", "nn.utils"),
    *("data.knowledge_graph", "nn.linear", "nn.sparse_emb"),
    *("optim", "sampling"),
    *("sampling.negative", "dataloading.base", "dataloading.dataloader"),
    *("dataloading.negative_sampler", "dataloading.neighbor_sampler"),
    *("transforms", "transforms.functional", "transforms.module"),
]

# DGL's other names for them.
_SYNONYMS = {
    "nn.pytorch": "nn",
    "nn.pytorch.conv": "nn.conv",
    "nn.pytorch.glob": "nn.glob",
    "nn.pytorch.hetero": "nn.hetero",
    "nn.pytorch.linear": "nn.linear",
    "nn.pytorch.softmax": "nn.functional",
    "nn.pytorch.sparse_emb": "nn.sparse_emb",
    "nn.pytorch.utils": "nn.utils",
    "nn.softmax": "nn.functional",
    "ops.sddmm": "ops",
    "ops.segment": "ops",
    "ops.spmm": "ops",
    "optim.pytorch": "optim",
    "optim.pytorch.sparse_optim": "optim",
    "sampling.neighbor": "sampling",
}

# Modules of DGL's that are named after one of its functions, which they must not replace.
_BEHIND_FUNCTIONS = {
    "batch": "batching",
    "heterograph": "graphs.dglgraph",
    "ops.edge_softmax": "ops.general",
    "ops.gather_mm": "ops.typed",
    "transforms.to_block": "blocks",
}


def _own(name: str) -> ModuleType:
    return importlib.import_module(f"edgewise.{name}")


def complete_package() -> None:
    """Add DGL's synonyms, such as ``nn.pytorch``, and make missing names say what they are."""
    for name, target in _SYNONYMS.items():
        parent, _, child = name.rpartition(".")
        sys.modules[f"edgewise.{name}"] = _own(target)
        setattr(_own(parent), child, _own(target))
    for module in sys.modules["edgewise"], *map(_own, _SHARED):
        report_missing_names(module)


def stand_in_for_dgl() -> None:
    """Make ``dgl`` and its submodules Edgewise's, for the rest of this process."""
    sys.modules["dgl"] = sys.modules["edgewise"]
    for name, target in {
        **{name: name for name in _SHARED},
        **_SYNONYMS,
        **_BEHIND_FUNCTIONS,
    }.items():
        module = sys.modules[f"dgl.{name}"] = _own(target)
        # Python asks a finder only about the submodules of a package.
        vars(module).setdefault("__path__", [])
    # DGL has a module for each layer, such as conv.gatconv.
    conv = _own("nn.conv")
    for layer in conv.__all__:
        for parent in "dgl.nn.conv", "dgl.nn.pytorch.conv":
            sys.modules[f"{parent}.{layer.lower()}"] = conv
        vars(conv).setdefault(layer.lower(), conv)
    sys.meta_path.insert(0, _MissingModules())


class _MissingModules(importlib.abc.MetaPathFinder):
    """Is asked only about submodules of ``dgl`` that are not loaded, and so do not exist."""

    def find_spec(self, fullname: str, path: object, target: object = None) -> ModuleSpec | None:
        if fullname.startswith("dgl."):
            raise ModuleNotFoundError(lacks(fullname), name=fullname)
        return None
