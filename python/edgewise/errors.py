"""The package's own exceptions and warnings."""


class DGLError(Exception):
    """A wrong field name, shape, dtype, device or id. The graph's data is as it was."""


class FallbackWarning(UserWarning):
    """A user function could not be compiled, and runs in PyTorch, by degree buckets."""


class ExportError(Exception):
    """A model cannot be exported. The message starts with the line that is the cause."""
