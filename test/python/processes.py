"""Runs a function in several real processes that form a group over loopback."""

import datetime
import multiprocessing
import os
import pickle
import tempfile
import time
import traceback
from pathlib import Path

import torch
import torch.distributed as dist

# Each process is forked from one that has done the slow imports, and has no threads.
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["edgewise", "pytest", "torch._dynamo", "torch.nn.parallel"])
_LIMIT_SECONDS = 300


def _work(folder, rank, size, function, arguments):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    limit = datetime.timedelta(seconds=_LIMIT_SECONDS)
    try:
        if size:
            dist.init_process_group("gloo", f"file://{folder}/group", limit, size, rank)
        outcome = function(*arguments), None
    except BaseException:
        outcome = None, traceback.format_exc()
    (folder / f"{rank}.tmp").write_bytes(pickle.dumps(outcome))
    (folder / f"{rank}.tmp").rename(folder / f"{rank}")


def run(size, function, *arguments, lost=()):
    """Each process's result, but for the `lost` ranks. Size 0 is one process without a group."""
    with tempfile.TemporaryDirectory() as name:
        folder, ranks = Path(name), range(max(size, 1))
        workers = [
            CONTEXT.Process(target=_work, args=(folder, rank, size, function, arguments))
            for rank in ranks
        ]
        for worker in workers:
            worker.start()
        deadline = time.monotonic() + _LIMIT_SECONDS
        try:
            for rank in set(ranks) - set(lost) or ranks:
                workers[rank].join(max(deadline - time.monotonic(), 0))
        finally:
            for worker in workers:
                worker.kill()
                worker.join()
        ended = [rank for rank in ranks if (folder / str(rank)).exists()]
        outcomes = [pickle.loads((folder / str(rank)).read_bytes()) for rank in ended]
        errors = [error for _, error in outcomes if error]
        assert not errors, "\n".join(errors)
        assert ended == [r for r in ranks if r not in lost], [w.exitcode for w in workers]
        return [result for result, _ in outcomes]
