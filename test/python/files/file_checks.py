"""What the tests of files share."""

import io
import zipfile

import pytest

NO_WARNINGS = pytest.mark.filterwarnings("error")


def edges_of(g):
    return list(zip(*(ids.tolist() for ids in g.edges()), strict=True))


def fields_of(view):
    return {name: value.tolist() for name, value in view.items()}


def with_members(content, members):
    """A zip archive in which some members are replaced or, if None, removed."""
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(result, "w") as new:
        for name, member in ({name: old.read(name) for name in old.namelist()} | members).items():
            if member is not None:
                new.writestr(name, member)
    return result.getvalue()
