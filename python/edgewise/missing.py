"""Errors for the parts of DGL that Edgewise does not have."""

import dis
import sys
from types import ModuleType
from typing import NoReturn


def lacks(what: str) -> str:
    """The message for a missing name or feature."""
    return f"Edgewise lacks {what}. Its docs/dgl.md lists the parts of DGL that it has."


def report_missing_names(module: ModuleType) -> None:
    """Make ``module.name`` and ``from module import name`` say so when the name is missing."""
    dgl_name = module.__name__.replace("edgewise", "dgl", 1)

    def missing(name: str) -> NoReturn:
        message = lacks(f"{dgl_name}.{name}")
        caller = sys._getframe(1)
        # An import statement would replace an AttributeError's message with its own.
        importing = caller.f_code.co_code[caller.f_lasti] == dis.opmap["IMPORT_FROM"]
        if importing and f"{module.__name__}.{name}" not in sys.modules:
            raise ImportError(message, name=dgl_name)
        raise AttributeError(message, name=name, obj=module)

    vars(module).setdefault("__getattr__", missing)
