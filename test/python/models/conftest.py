import pytest
import torch
from torch._dynamo.utils import counters

import edgewise as ew
from edgewise.models import backend


@pytest.fixture(autouse=True)
def fresh_dynamo(monkeypatch):
    """Dynamo would hide a fault of the backend, by running the code as it is."""
    torch.compiler.reset()
    torch.manual_seed(0)
    faults, original = [], backend._compile

    def watched(*arguments):
        try:
            return original(*arguments)
        except Exception as fault:
            faults.append(fault)
            raise

    monkeypatch.setattr(backend, "_compile", watched)
    yield
    if faults:
        raise faults[0]


@pytest.fixture
def count_calls(monkeypatch):
    """Gives a list that grows with each call of an attribute."""

    def watch(owner, name):
        calls, original = [], getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(a) or original(*a, **k))
        return calls

    return watch


@pytest.fixture
def compilations(count_calls):
    """Gives a function that counts the traces and the compiled programs so far."""
    programs = count_calls(ew.ir, "compile")
    return lambda: (counters["frames"]["total"], len(programs))
