"""Guards on the code of a user's methods, which Dynamo assumes never to change.

A notebook's autoreload changes it, and so does assigning to a class.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

from torch._dynamo.guards import GuardBuilder, install_guard
from torch._dynamo.variables import UserFunctionVariable


@contextmanager
def guarded_methods() -> Iterator[None]:
    """Dynamo binds the arguments of every function that it inlines."""
    bind = UserFunctionVariable.bind_args

    def guard_and_bind(self: UserFunctionVariable, parent: Any, *arguments: Any) -> Any:
        function, source = self.get_function(), self.source
        # Each guard slows every call, and nobody edits these two.
        is_library = str(function.__module__).partition(".")[0] in ("torch", "edgewise")
        if source and not is_library and parent.output.resolve_source_value(source) is function:
            install_guard(source.make_guard(GuardBuilder.CLOSURE_MATCH))
        return bind(self, parent, *arguments)

    with mock.patch.object(UserFunctionVariable, "bind_args", guard_and_bind):
        yield
