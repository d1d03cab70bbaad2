"""The key-value store and node embeddings, with PyTorch's CUDA tensors."""

import sys
from pathlib import Path

import pytest
import torch

import edgewise as ew

sys.path.append(str(Path(__file__).parents[2] / "store"))
from store_model import run_random_calls  # noqa: E402

DEVICES = ["cpu", *(f"cuda:{index}" for index in range(min(torch.cuda.device_count(), 2)))]


@pytest.mark.parametrize("kind", ["local", "device"])
@pytest.mark.parametrize("seed", range(4))
def test_random_calls_across_devices_match_a_numpy_dictionary(kind, seed, tmp_path):
    run_random_calls(lambda: ew.kv.create(kind), seed, 25, DEVICES, tmp_path)


@pytest.mark.parametrize(("kind", "home"), [("local", "cpu"), ("device", "cuda")])
def test_the_kind_of_store_decides_where_a_key_lives(kind, home):
    store, seen = ew.kv.create(kind), []
    store.init(0, torch.ones(3, device="cuda"))
    store.set_updater(lambda key, total, stored: seen.extend([total, stored]))
    store.push(0, torch.ones(3))
    assert [tensor.device.type for tensor in (*seen, store.pull(0))] == [home] * 3
    assert store.row_sparse_pull(0, row_ids=torch.tensor([1], device="cuda")).is_cuda
    assert store.pull_rows(0, [1]).is_cpu


@pytest.mark.parametrize("optimizer", [ew.optim.SparseAdam, ew.optim.SparseAdagrad])
def test_embeddings_train_alike_wherever_they_and_their_gradients_are(optimizer, tmp_path):
    def trained(home, target):
        embedding = ew.nn.NodeEmbedding(9, 35, "nodes", lambda t: t.fill_(0.5), device=home)
        stepper = optimizer([embedding], lr=0.1)
        for step in range(3):
            ids = (torch.arange(6) ** 2 * step % 9).to(target)
            embedding(ids, target).sin().sum().backward()
            stepper.step()
            stepper.zero_grad()
            stepper.save(tmp_path / "c")
            stepper.load(tmp_path / "c")
        assert embedding.weight.device.type == home
        return embedding.all_get_embedding()

    for places in ("cuda", "cuda"), ("cpu", "cuda"), ("cuda", "cpu"):
        torch.testing.assert_close(trained(*places), trained("cpu", "cpu"))
