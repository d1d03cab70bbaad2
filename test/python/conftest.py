import functools
import os
import tempfile
from urllib.error import URLError

import pytest


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: needs much time or memory; run with EDGEWISE_SLOW=1")
    # Every run starts with an empty kernel cache, which its workers share.
    if not hasattr(config, "workerinput"):
        cache = tempfile.TemporaryDirectory(prefix="edgewise-cache-")
        config.add_cleanup(cache.cleanup)
        os.environ["EDGEWISE_CACHE"] = cache.name


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and os.environ.get("EDGEWISE_SLOW") != "1":
        pytest.skip("set EDGEWISE_SLOW=1 to run it")


@pytest.fixture
def offline(monkeypatch, tmp_path):
    """No data set is downloaded, or found from an earlier download."""
    from edgewise.data import planetoid

    def download(*arguments):
        raise URLError("no network")

    monkeypatch.setattr(planetoid, "read_with_pyg", download)
    monkeypatch.setenv("DGL_DOWNLOAD_DIR", str(tmp_path))


@pytest.fixture(scope="session", params=["fused", "reference"])
def build(request):
    """Compiles functions into one module, with each lowering in turn and each text once."""
    from edgewise import ir

    @functools.cache
    def compile_once(*functions):
        return ir.compile("\n".join(functions), lowering=request.param)

    return compile_once


@pytest.fixture(scope="session", params=["fused", "reference"])
def compile_module(request):
    """Compiles text, or its derivatives, with each lowering in turn. Gives functions by name."""
    from derivative_checks import compile_text

    @functools.cache
    def compile_once(text, derivatives=0):
        return compile_text(text, derivatives, lowering=request.param).__getitem__

    return compile_once
