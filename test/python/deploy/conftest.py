import pytest
from commands import ROOT
from from_c import run


@pytest.fixture(scope="session")
def package(tmp_path_factory):
    """The installed package, after it has been moved."""
    first = tmp_path_factory.mktemp("package") / "first"
    run("cmake", "--install", ROOT / "build", "--prefix", first)
    return first.rename(first.with_name("moved"))
