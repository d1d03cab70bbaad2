"""Products by type on plain rows, for either library. As a script it records real DGL."""

import sys

import torch
from layer_cases import disturb, observe, signatures, snapshot

REGULARIZERS = (None, "basis", "bdd")


def make_layer(dgl, regularizer):
    torch.manual_seed(0)
    return dgl.nn.TypedLinear(6, 10, 5, regularizer, 2)


def make_inputs(dtype=torch.float32):
    """No row has the last type."""
    generator = torch.Generator().manual_seed(1)
    x = torch.randn(30, 6, generator=generator, dtype=torch.float64).to(dtype)
    return {"x": x, "x_type": torch.randint(4, (30,), generator=generator)}


def record_layer(layer):
    initial = snapshot(layer)
    unsorted = observe(disturb(layer), make_inputs(), layer)
    layer.zero_grad()
    ordered = observe(layer, make_inputs(), lambda x, x_type: layer(x, x_type.sort().values, True))
    return {"initial": initial, "unsorted": unsorted, "sorted": ordered}


def record_ops(dgl):
    def both(x, x_type):
        runs = dgl.ops.segment_mm(a=x, b=owner.W, seglen_a=x_type.bincount(minlength=5))
        return runs, dgl.ops.gather_mm(a=x, b=owner.W, idx_b=x_type)

    owner = make_layer(dgl, None)
    return observe(owner, make_inputs(), both)


if __name__ == "__main__":
    import dgl
    import dgl.nn

    records = {"ops": record_ops(dgl)}
    for name in REGULARIZERS:
        layer = make_layer(dgl, name)
        records[name] = {"looks": (signatures(layer), repr(layer)), "seen": record_layer(layer)}
    torch.save(records, sys.argv[1])
