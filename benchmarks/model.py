"""Trains a two-layer GAT for a few steps in a fresh process, to find its peak memory."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import graphs
from benchmarks.results import ModelRun


def train(graph_name: str, threads: int) -> ModelRun:
    """The edge list is made here, so that making it does not count towards the peak."""
    graph = graphs.load(graph_name)
    run = ModelRun(graphs.label(graph.name, graph.generated), graph.num_edges, threads)
    with tempfile.TemporaryDirectory(prefix="edgewise-bench-") as folder:
        path = Path(folder, "edges.npy")
        # As users have them: int64, and not in the order that the forward kernels want.
        by_source = np.argsort(graph.src, kind="stable")
        np.save(path, np.stack([graph.src[by_source], graph.dst[by_source]]).astype(np.int64))
        arguments = map(str, (path, graph.num_nodes, threads))
        process = subprocess.run(
            [sys.executable, "-m", "benchmarks.model_worker", *arguments],
            stdout=subprocess.PIPE,
            text=True,
            cwd=graphs.REPOSITORY,
            env=os.environ | {"EDGEWISE_CACHE": folder},
        )
    if process.returncode:
        return replace(run, failure=f"exit status {process.returncode}")
    return replace(run, **json.loads(process.stdout))
