import os

import pytest
from store_model import run_random_calls

import edgewise as ew


@pytest.mark.parametrize("first", range(0, 2000 if os.environ.get("EDGEWISE_SLOW") else 60, 20))
def test_random_calls_match_a_numpy_dictionary(first, tmp_path):
    for seed in range(first, first + 20):
        kind = ("local", "device")[seed % 2]
        run_random_calls(lambda: ew.kv.create(kind), seed, folder=tmp_path)  # noqa: B023
