"""Compiles the graph work in a whole PyTorch model, and leaves the rest to PyTorch.

``backend`` gets a graph from Dynamo. ``statements`` tells what each of its calls computes,
``regions`` which calls make one program, and ``rewriting`` builds the graph that runs. Importing
Dynamo takes a second, so this file does not.
"""

from collections.abc import Callable
from typing import Any


def compile(model: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """``torch.compile(model, backend="edgewise", **options)``, also as a decorator.

    It shares the model's parameters. In addition it compiles products with PyTorch's sparse
    matrices, which ``torch.compile`` shows to no backend.
    """
    from edgewise.models.backend import compile_model

    if model is None:
        return lambda later: compile_model(later, **options)
    return compile_model(model, **options)
