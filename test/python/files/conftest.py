import pytest

import edgewise as ew


@pytest.fixture
def read(tmp_path):
    """``read_graph`` on a file of that text or those bytes."""

    def read_content(content, name="graph", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return ew.read_graph(path, **options)

    return read_content
