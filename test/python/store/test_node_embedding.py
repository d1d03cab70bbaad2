from pathlib import Path

import pytest
import torch
from real_dgl import needs_dgl, ours_and_theirs

import edgewise as ew
from edgewise.nn import NodeEmbedding
from edgewise.optim import SparseAdagrad, SparseAdam

START = torch.linspace(-1, 1, 30 * 43).view(30, 43)


def made(optimizer=SparseAdam, name="nodes"):
    embedding = NodeEmbedding(30, 43, name, lambda table: table.copy_(START))
    return embedding, optimizer([embedding], lr=0.1)


def train(embedding, optimizer, steps):
    for step in steps:
        embedding(torch.arange(9) ** 2 * step % 23).sin().sum().backward()
        optimizer.step()
        optimizer.zero_grad()
    return embedding.weight


@pytest.mark.parametrize(
    ("optimizer", "peer"), [(SparseAdam, torch.optim.Adam), (SparseAdagrad, torch.optim.Adagrad)]
)
def test_each_row_trains_on_the_mean_of_its_look_ups(optimizer, peer):
    torch.manual_seed(0)
    embedding, ours = made(optimizer)
    rows = [row.clone().requires_grad_() for row in START]
    theirs = peer(rows, lr=0.1)
    for _ in range(6):
        first, second = torch.randint(25, (2, 6)), torch.randint(25, (5,), dtype=torch.int32)
        embedding(torch.arange(30))  # It gets no gradient, and so does not count.
        loss = embedding(first).exp().sum() + (3 * embedding(second)).sum()
        ours.zero_grad()
        loss.backward()
        ours.step()

        theirs.zero_grad()
        loss = sum(rows[i].exp().sum() for i in first.flatten())
        (loss + sum(3 * rows[i].sum() for i in second)).backward()
        for row, count in enumerate(torch.cat([first.flatten(), second]).bincount()):
            rows[row].grad = rows[row].grad / count if count else None
        theirs.step()
    torch.testing.assert_close(embedding.weight, torch.stack(rows).detach())


def test_a_look_up_is_a_copy_and_keeps_nothing_until_it_has_a_gradient():
    embedding, optimizer = made()
    ids = torch.tensor([4, 2])
    with torch.no_grad():
        assert not embedding(ids).zero_().requires_grad
    rows = embedding(ids)
    assert torch.equal(rows, START[[4, 2]]) and embedding.trace == []
    ids.zero_()
    optimizer.step()
    rows.sum().backward()
    optimizer.step()
    assert (embedding.weight != START).any(1).nonzero().flatten().tolist() == [2, 4]
    optimizer.zero_grad()
    assert embedding.trace == [] and rows.grad is None
    assert embedding([]).shape == (0, 43) and embedding(3).shape == (43,)


def test_the_table_starts_as_zeros_or_as_given():
    assert not NodeEmbedding(3, 2, "a").weight.any()
    for options in {"init_func": lambda _: START}, {"init_rows": lambda ids: START[ids]}:
        embedding = NodeEmbedding(30, 43, "a", **options)
        embedding.all_get_embedding().zero_()
        assert torch.equal(embedding.weight, START)
        embedding.all_set_embedding(START + 1)
        assert torch.equal(embedding([0]), START[:1] + 1)


def test_a_new_rate_applies_from_the_next_step():
    embedding, optimizer = made()
    optimizer.param_groups[0]["lr"] = 0.5
    torch.testing.assert_close((train(embedding, optimizer, [1]) - START).abs().max().item(), 0.5)


@pytest.mark.parametrize("optimizer", [SparseAdam, SparseAdagrad])
def test_training_goes_on_from_a_state_dict_or_a_file(optimizer, tmp_path):
    embedding, first = made(optimizer)
    first.param_groups[0]["lr"] = 0.3
    train(embedding, first, range(3))
    state, weight = first.state_dict(), embedding.all_get_embedding()
    first.save(tmp_path / "c", extra=3)
    expected = train(embedding, first, range(3, 6))

    embedding, second = made(optimizer)
    second.load_state_dict(state)
    embedding.all_set_embedding(weight)
    assert torch.equal(train(embedding, second, range(3, 6)), expected)
    embedding, third = made(optimizer)
    assert torch.equal(train(embedding, third, range(third.load(tmp_path / "c"), 6)), expected)
    (store := ew.kv.create()).load(tmp_path / "c")
    assert torch.equal(store.pull("nodes"), weight)


def test_a_checkpoint_of_something_else_is_refused(tmp_path):
    made()[1].save(tmp_path / "c")
    with pytest.raises(ValueError, match="has no key 'other'"):
        made(name="other")[1].load(tmp_path / "c")
    with pytest.raises(ValueError, match="state of Adam.* but Adagrad"):
        made(SparseAdagrad)[1].load(tmp_path / "c")


def taken_over(embedding):
    first = SparseAdam([embedding], 1)
    SparseAdagrad([embedding], 1)
    first.step()


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ("'nodes': row id 30 at position 1 is out of range", lambda e: e([0, 30])),
        ("row id -1", lambda e: e([-1])),
        ("must be integers", lambda e: e([0.5])),
        ("must be integers", lambda e: e(torch.ones(30, dtype=torch.bool))),
        ("device 'meta'", lambda e: e([0], "meta")),
        (r"expected shape \[30, 43\]", lambda e: e.all_set_embedding(START[:1])),
        ("from init_func", lambda _: NodeEmbedding(2, 2, "a", lambda table: table[0])),
        ("from init_rows", lambda _: NodeEmbedding(2, 2, "a", init_rows=lambda ids: ids[:, None])),
        ("num_embeddings must not be negative", lambda _: NodeEmbedding(-1, 2, "a")),
        ("partition", lambda _: NodeEmbedding(2, 2, "a", partition=object())),
        ("one or more NodeEmbeddings", lambda _: SparseAdam([], 1)),
        (r"got \['Embedding'\]", lambda _: SparseAdam([torch.nn.Embedding(2, 2)], 1)),
        ("distinct names", lambda e: SparseAdam([e, e], 1)),
        ("lr must be at least 0", lambda e: SparseAdagrad([e], -1)),
        ("another optimiser has taken over", taken_over),
        (
            "expected the settings",
            lambda e: made()[1].load_state_dict(made(SparseAdagrad)[1].state_dict()),
        ),
        (
            "must have the shapes",
            lambda e: made(name="b")[1].load_state_dict(made()[1].state_dict()),
        ),
    ],
)
def test_bad_input_is_named(message, call):
    with pytest.raises(ew.DGLError, match=message):
        call(made()[0])


@needs_dgl
def test_weights_and_state_are_dgls():
    script = Path(__file__).with_name("embedding_calls.py")
    ours, theirs = ours_and_theirs(script)
    assert len(theirs) == 2
    for (facts, arrays), (their_facts, their_arrays) in zip(ours, theirs, strict=True):
        assert facts == their_facts
        torch.testing.assert_close(arrays, their_arrays, rtol=1e-4, atol=1e-5)
