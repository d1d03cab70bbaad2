"""The tests of sparse tensors in compiled functions, with those functions on the device."""

import functools
import inspect

import device
import pytest
import test_sparse_in_ir


@pytest.fixture(scope="session")
def compile_module():
    @functools.cache
    def compile_once(text, derivatives=0):
        module = test_sparse_in_ir.compile_text(text, derivatives, gpu=device.ARCHITECTURE)
        return lambda name: functools.partial(device.call, module[name])

    return compile_once


globals().update(
    (name, test)
    for name, test in vars(test_sparse_in_ir).items()
    if name.startswith("test_") and "compile_module" in inspect.signature(test).parameters
)
