"""Message passing in plain PyTorch, one node at a time. It shares no code with the package."""

import torch

import edgewise as ew

# Parallel edges, a self loop, a node of degree 1 and two that receive nothing.
SRC = torch.tensor([1, 3, 5, 0, 4, 2, 3, 3, 4, 5, 1, 2, 0])
DST = torch.tensor([1, 1, 0, 0, 1, 2, 2, 0, 3, 3, 0, 5, 3])
NUM_NODES, NUM_EDGES = 7, len(SRC)


def make_graph(ndata=(), edata=(), idtype=torch.int64):
    graph = ew.graph((SRC, DST), num_nodes=NUM_NODES, idtype=idtype)
    graph.ndata.update(ndata)
    graph.edata.update(edata)
    return graph


def leaf(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype).requires_grad_()


class Batch:
    def __init__(self, ids, **fields):
        self.__dict__.update(fields)
        self.edges = self.nodes = lambda: ids
        self.size = len(ids[0] if isinstance(ids, tuple) else ids)

    def batch_size(self):
        return self.size

    def __len__(self):
        return self.size


def rows(fields, ids):
    return {name: field[ids] for name, field in fields.items()}


def send(ndata, edata, message, edges=None):
    ids = torch.arange(NUM_EDGES) if edges is None else torch.as_tensor(edges)
    src, dst = SRC[ids], DST[ids]
    fields = {"src": rows(ndata, src), "dst": rows(ndata, dst), "data": rows(edata, ids)}
    return message(Batch((src, dst, ids), **fields))


def update(ndata, edata, message, reduce, apply=None, edges=None, written=None):
    """The new fields. By default every edge sends and every row is written."""
    ids = torch.arange(NUM_EDGES) if edges is None else torch.as_tensor(edges).sort().values
    messages = send(ndata, edata, message, ids)
    reduced = {}
    for node in DST[ids].unique()[:, None]:
        mailbox = {name: value[DST[ids] == node][None] for name, value in messages.items()}
        reduced[int(node)] = reduce(Batch(node, mailbox=mailbox, data=rows(ndata, node)))
    zeros = {name: torch.zeros_like(row) for name, row in next(iter(reduced.values())).items()}
    results = {
        name: torch.cat([reduced.get(node, zeros)[name] for node in range(NUM_NODES)])
        for name in zeros
    }
    if apply:
        results = apply(Batch(torch.arange(NUM_NODES), data={**ndata, **results}))
    if written is None:
        return results
    kept = {name: ndata.get(name, torch.zeros_like(new)) for name, new in results.items()}
    return {
        name: torch.stack([(new if v in written else kept[name])[v] for v in range(NUM_NODES)])
        for name, new in results.items()
    }


def gradients(results, inputs):
    """Of a fixed weighted sum of the results. An unused input gets zeros."""
    generator = torch.Generator().manual_seed(0)
    floats = [result for result in results if result.is_floating_point()]
    weights = [torch.randn(result.shape, generator=generator).to(result) for result in floats]
    pairs = [pair for pair in zip(floats, weights, strict=True) if pair[0].requires_grad]
    if not pairs:
        return [torch.zeros_like(input) for input in inputs]
    outputs, weights = zip(*pairs, strict=True)
    return torch.autograd.grad(outputs, inputs, weights, retain_graph=True, materialize_grads=True)


def assert_agree(actual, expected, inputs, tolerance=1e-9):
    """The fields in ``expected`` have its values, and its gradients for the named inputs."""
    close = {"rtol": tolerance, "atol": tolerance, "equal_nan": True}
    actual = {name: actual[name] for name in expected}
    torch.testing.assert_close(actual, expected, **close)
    inputs = {name: input for name, input in inputs.items() if input.requires_grad}
    if inputs and torch.is_grad_enabled():
        found, wanted = (
            dict(zip(inputs, gradients(fields.values(), list(inputs.values())), strict=True))
            for fields in (actual, expected)
        )
        torch.testing.assert_close(found, wanted, **close)


def check_update(ndata, edata, message, reduce, apply=None, parameters=(), tolerance=1e-9):
    graph = make_graph(ndata, edata)
    graph.update_all(message, reduce, apply)
    inputs = {**ndata, **edata, **dict(parameters)}
    assert_agree(graph.ndata, update(ndata, edata, message, reduce, apply), inputs, tolerance)


def check_edges(ndata, edata, message, parameters=(), tolerance=1e-9):
    graph = make_graph(ndata, edata)
    graph.apply_edges(message)
    inputs = {**ndata, **edata, **dict(parameters)}
    assert_agree(graph.edata, send(ndata, edata, message), inputs, tolerance)
