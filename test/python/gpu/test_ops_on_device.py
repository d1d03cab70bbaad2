"""The tests of sparse tensors and look-ups in compiled functions, run on the device."""

import functools
import inspect

import device
import pytest
import test_lookups_in_ir
import test_sparse_in_ir
from derivative_checks import compile_text


@pytest.fixture(scope="session")
def compile_module():
    @functools.cache
    def compile_once(text, derivatives=0):
        module = compile_text(text, derivatives, gpu=device.ARCHITECTURE)
        return lambda name: functools.partial(device.call, module[name])

    return compile_once


globals().update(
    (name, test)
    for module in (test_sparse_in_ir, test_lookups_in_ir)
    for name, test in vars(module).items()
    if name.startswith("test_") and "compile_module" in inspect.signature(test).parameters
)
