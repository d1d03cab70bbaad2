import warnings

import pytest
import torch

import edgewise as ew


@pytest.fixture(autouse=True)
def _seeded_and_compiled():
    """A function that falls back fails its test, unless the test expects the warning."""
    torch.manual_seed(0)
    with warnings.catch_warnings():
        warnings.simplefilter("error", ew.FallbackWarning)
        yield


@pytest.fixture
def traces(monkeypatch):
    """Gains an entry each time that Dynamo traces a function."""
    from edgewise.capture.tracing import Tracer

    traces, trace = [], Tracer.trace

    def counted(*arguments):
        traces.append(None)
        return trace(*arguments)

    monkeypatch.setattr(Tracer, "trace", counted)
    return traces
