"""Real processes, over loopback."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time

import processes
import pytest
import safetensors.torch
import torch
import torch.distributed as dist
from commands import ROOT
from store_model import run_random_calls

import edgewise as ew
from edgewise.dataloading import DataLoader, MultiLayerFullNeighborSampler
from edgewise.kv import shards, tensor_file
from edgewise.sparse import row_sparse_tensor


def create(timeout=200):
    return ew.kv.create("dist_sync" if dist.is_initialized() else "local", timeout=timeout)


def make_random_calls(seeds, folder):
    shards._PIECE_BYTES = 700
    for seed in seeds:
        run_random_calls(create, seed, steps=30, folder=folder)


@pytest.mark.parametrize("size", [1, 2, 4])
def test_random_calls_match_a_numpy_dictionary(size, tmp_path):
    count = 40 if os.environ.get("EDGEWISE_SLOW") else 4
    processes.run(size, make_random_calls, range(100 * size, 100 * size + count), tmp_path)


def check_agreement(folder):
    store, rank = create(), dist.get_rank()
    asked = []
    store.init_table("table", lambda ids: asked.extend(ids.tolist()) or ids[:, None] * 1.0, 5)
    assert asked == [[0, 2, 4], [1, 3]][rank] and store._own_type("table").shape == (len(asked), 1)
    store.init(["a", "b"], [torch.zeros(2), torch.zeros(2)])
    one = torch.ones(2)
    embedding = ew.nn.NodeEmbedding(5, 1, "nodes")
    assert (embedding.rank, embedding.world_size, len(embedding.weight)) == (rank, 2, len(asked))

    def fail_in_the_second(key, total, stored):
        stored += total
        assert not (rank and key == "b"), "only here"

    def push_with(updater):
        store.set_updater(updater)
        store.push(["a", "b"], [one, one])

    for error, message, call in [
        (ValueError, "same calls.*'a'.*'b'", lambda: store.push("ab"[rank], one)),
        (
            ValueError,
            "same calls.*barrier",
            lambda: store.push("a", one) if rank else store.barrier(),
        ),
        (ValueError, "same calls", lambda: store.init("c", torch.ones(rank + 1))),
        (
            ValueError,
            "same calls.*row-sparse",
            lambda: store.push("a", one.to_sparse() if rank else one),
        ),
        (ValueError, "same calls.*SGD", lambda: push_with(ew.kv.SGD(rank))),
        ((AssertionError, RuntimeError), "only here", lambda: push_with(fail_in_the_second)),
        (ValueError, "row id 5 at position 1", lambda: store.pull_rows("table", [0, 4 + rank])),
        (ValueError, "row id 9", lambda: store.row_sparse_pull("table", row_ids=[9 * rank])),
        (ew.DGLError, "row id 5", lambda: embedding([4 + rank])),
        (ValueError, "expected shape", lambda: store.pull("table", torch.ones(5 + rank, 1))),
        (FileNotFoundError, "missing", lambda: store.load(folder / "missing")),
        (OSError, "Not a directory", lambda: store.save(f"{__file__}/c")),
    ]:
        with pytest.raises(error, match=message):
            call()
    if rank:  # A dense key can be read alone.
        assert not torch.cat(store.pull(["a", "b"])).any() and store.pull_rows("a", [0]) == 0
    assert (
        store.pull_rows("table", [4, 1, 4][: 3 * rank]).flatten().tolist() == [4, 1, 4][: 3 * rank]
    )

    # A worker whose batch is empty still takes part.
    optimizer = ew.optim.SparseAdagrad([embedding], lr=1)
    rows = embedding([0, 3] if rank else [])
    if rank:
        rows.sum().backward()
    optimizer.step()
    assert embedding.all_get_embedding().flatten().tolist() == [-1, 0, 0, -1, 0]
    state = optimizer.state_dict()
    assert state["state"]["nodes"][0].flatten().tolist() == [1, 0, 0, 1, 0]
    state["state"]["nodes"] = (torch.arange(5.0)[:, None],)
    optimizer.load_state_dict(state)
    embedding.all_set_embedding(torch.arange(5.0)[:, None])
    assert (
        embedding.optm_state[0].flatten().tolist() == embedding.weight.flatten().tolist() == asked
    )


def test_a_call_fails_in_every_worker_or_in_none(tmp_path):
    processes.run(2, check_agreement, tmp_path)


def train_sage():
    """Returns the seeds of this process's batches, and all that was learned."""
    trainer, g, nodes = make_trainer()
    sampler = MultiLayerFullNeighborSampler(2)
    loader = DataLoader(g, nodes, sampler, use_ddp=True, batch_size=6, shuffle=True)
    batches = [*loader, *loader]
    trainer.train_epoch(batches)
    return [seeds for _, seeds, _ in batches], learned(trainer, g)


def make_trainer():
    from examples import citations, distributed_sage

    g = citations.generate(per_class=40, words=10)
    trainer = distributed_sage.Trainer(g, create(), torch.device("cpu"), timeout=200)
    trainer.model.eval()  # Without dropout.
    trainer.sparse_optimizer.param_groups[0].update(lr=0.01, eps=1e-5)
    return trainer, g, torch.arange(48)


def learned(trainer, g):
    table = trainer.embedding.all_get_embedding()
    return table, trainer.model.state_dict(), trainer.accuracy(g, "test")


def replay(batches_by_worker):
    """One process takes each step on the batches of all."""
    trainer, g, _ = make_trainer()
    start = trainer.embedding.all_get_embedding()
    for batches in zip(*batches_by_worker, strict=True):
        for seeds in batches:
            input_nodes, _, blocks = MultiLayerFullNeighborSampler(2).sample(g, seeds)
            trainer.add_gradients(input_nodes, blocks)
        for parameter in trainer.model.parameters():
            parameter.grad /= len(batches)
        trainer.step()
    assert (trainer.embedding.weight - start).abs().max() > 0.02
    return learned(trainer, g)


@pytest.mark.parametrize("size", [2, 4])
def test_graphsage_on_several_processes_learns_what_one_does(size):
    batches, results = zip(*processes.run(size, train_sage), strict=True)
    assert len(torch.cat([torch.cat(own) for own in batches]).unique()) == 48
    expected = replay(batches)
    for result in results:
        torch.testing.assert_close(result, expected, rtol=1e-4, atol=1e-5)


STEPS, TIMEOUT = 8, 5


def fit(path, accident=None):
    """Each step's 12 examples are shared out, so the result does not depend on the workers."""
    store = create(TIMEOUT if accident == "freeze" else 200)
    store.init("scale", torch.ones(3))
    store.init_table("table", lambda ids: ids[:, None] * torch.tensor([0.1, 0.2, 0.3]), 11)
    store.set_updater(ew.kv.Adam(0.1, eps=1e-3))
    first = store.load(path) if path.exists() else 0
    try:
        for step in range(first, STEPS):
            started = time.monotonic()
            if step == 5:
                arrange(accident, store.rank)
            ids = (torch.arange(12) ** 2 + step)[store.rank :: store.num_workers] % 11
            rows, scale = store.pull_rows("table", ids), store.pull("scale")
            loss = (rows.requires_grad_() * scale.requires_grad_()).sin().sum()
            by_rows, by_scale = torch.autograd.grad(loss, [rows, scale])
            store.push(["table", "scale"], [row_sparse_tensor(ids, by_rows, (11, 3)), by_scale])
            store.save(path, extra=step + 1)
    except ew.kv.WorkerError as error:
        seconds = time.monotonic() - started
        with pytest.raises(ew.kv.WorkerError, match="lost another worker"):
            store.barrier()
        return step, seconds, str(error)
    return first, store.pull(["table", "scale"])


def arrange(accident, rank):
    def send(number):
        return lambda *_: os.kill(os.getpid(), number)

    if (accident, rank) == ("kill", 2):
        send(signal.SIGKILL)()
    elif (accident, rank) == ("freeze", 1):
        send(signal.SIGSTOP)()
    elif (accident, rank) == ("kill the writer", 0):
        tensor_file.Writer.finish = send(signal.SIGKILL)


@pytest.mark.parametrize(
    ("accident", "size", "victim", "next_size"),
    [("kill", 4, 2, 3), ("freeze", 2, 1, 4), ("kill the writer", 2, 0, 0)],
)
def test_the_others_stop_when_a_worker_is_lost_and_training_resumes(
    accident, size, victim, next_size, tmp_path
):
    path = tmp_path / "checkpoint"
    for step, seconds, message in processes.run(size, fit, path, accident, lost=[victim]):
        assert step == 5 and "has lost another worker" in message
        # Far below the 200 s that the others may wait for a live worker.
        assert seconds < 6 * TIMEOUT
    _, expected = fit(tmp_path / "unbroken")
    for first, result in processes.run(next_size, fit, path):
        assert first == 5
        torch.testing.assert_close(result, expected)


def torchrun(*options, prefix=(), **environment):
    command = [*prefix, sys.executable, "-m", "torch.distributed.run", *map(str, options)]
    return subprocess.Popen(
        command,
        cwd=ROOT,
        env=os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo", **environment},
        stdout=subprocess.PIPE,
        text=True,
    )


def output_of(process):
    try:
        output = process.communicate(timeout=600)[0]
    finally:
        process.terminate()
    assert process.returncode == 0, output
    return output


def example(path, epochs):
    return "-m", "examples.distributed_sage", "--checkpoint", path, "--epochs", epochs


def on_loopback(size):
    return "--standalone", "--local-addr=127.0.0.1", f"--nproc-per-node={size}"


def test_the_example_learns_under_torchrun(tmp_path):
    output = output_of(torchrun(*on_loopback(2), *example(tmp_path / "c", 12)))
    assert "with 2 processes, from epoch 0" in output
    assert float(re.search(r"test accuracy ([\d.]+)%", output)[1]) > 70


@pytest.mark.slow
def test_the_example_resumes_exactly_and_with_other_processes(tmp_path):
    for name, epochs in ("whole", 4), ("broken", 2), ("broken", 4):
        output = output_of(torchrun(*on_loopback(2), *example(tmp_path / name, epochs)))
    assert "from epoch 2" in output
    assert (tmp_path / "whole").read_bytes() == (tmp_path / "broken").read_bytes()
    output = output_of(torchrun(*on_loopback(3), *example(tmp_path / "broken", 5)))
    assert "with 3 processes, from epoch 4" in output


@pytest.fixture
def namespaces():
    """Four network namespaces on a bridge in a fifth, which reach nothing else."""
    hub, *names = (f"edgewise-{os.getpid()}-{number}" for number in range(5))

    def ip(command, check=True):
        return subprocess.run(["ip", *command.split()], check=check).returncode

    if not shutil.which("ip") or ip(f"netns add {hub}", check=False):
        pytest.skip("it needs `ip netns add`")
    try:
        ip(f"-n {hub} link add bridge up type bridge")
        for number, name in enumerate(names):
            ip(f"netns add {name}")
            ip(f"-n {hub} link add port{number} up master bridge type veth peer wire netns {name}")
            ip(f"-n {name} address add 192.0.2.{number + 1}/24 dev wire")
            ip(f"-n {name} link set wire up")
            ip(f"-n {name} link set lo up")
        yield names
    finally:
        for name in hub, *names:
            ip(f"netns delete {name}", check=False)


@pytest.mark.slow
@pytest.mark.parametrize("size", [2, 4])
def test_separate_network_namespaces_give_the_result_of_loopback(size, namespaces, tmp_path):
    nodes = [
        torchrun(
            *(f"--nnodes={size}", f"--node-rank={rank}", "--master-addr=192.0.2.1"),
            *example(tmp_path / f"node{rank}", 3),
            prefix=("ip", "netns", "exec", name),
            GLOO_SOCKET_IFNAME="wire",
        )
        for rank, name in enumerate(namespaces[:size])
    ]
    assert f"with {size} processes" in [*map(output_of, nodes)][0]
    output_of(torchrun(*on_loopback(size), *example(tmp_path / "loopback", 3)))
    apart, together = (safetensors.torch.load_file(tmp_path / n) for n in ("node0", "loopback"))
    assert apart["steps/papers"].max() > 1 and not (tmp_path / "node1").exists()
    torch.testing.assert_close(apart, together)
