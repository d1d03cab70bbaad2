"""A graph on a GPU gives the samples that it gives on the CPU, and they arrive on the GPU."""

import pytest
import torch

import edgewise as ew
import edgewise.function as fn

CALLS = """
g.sample_neighbors(nodes, 2, prob="w", exclude_edges=nodes)
g.sample_neighbors_fused(nodes, 2, "out")
g.select_topk(2, "w", nodes)
g.sample_etype_neighbors(nodes, [1, 2, 1], prob="w", etypes="type")
g.sample_etype_neighbors(nodes, [0, 9, 40], [1, 2], prob=g.edata["w"].split([9, 31]))
ew.sort_csc_by_tag(g, g.nodes() % 2).sample_neighbors_biased(nodes, 2, g.edata["w"][:2])
ew.sort_csr_by_tag(g.cpu(), [0, 1] * 4).to(g.device).sample_neighbors_biased(0, 2, [1, 2], "out")
ew.to_block(g.sample_neighbors(nodes, 2), nodes)
ew.sampling.sample_blocks(g, nodes, [2, 2], prob="w")[0]
ew.sampling.sample_blocks(g.cpu(), nodes, [2, 2], output_device=g.device)[0]
"""


def outcome(call, where):
    torch.manual_seed(0)
    g = ew.graph(tuple(torch.randint(8, (2, 40))))
    g.ndata["x"], g.edata["w"], g.edata["type"] = (
        torch.rand(8),
        torch.rand(40),
        torch.arange(40) % 3,
    )
    with ew.random.seeded(1):
        sample = eval(call, {"ew": ew, "g": g.to(where), "nodes": torch.tensor([5, 2]).to(where)})
    sample.update_all(fn.u_mul_e("x", "w", "m"), fn.sum("m", "h"))
    tensors = [*sample.edges(), sample.edata[ew.EID], sample.dstdata["h"]]
    assert {tensor.device.type for tensor in tensors} == {where}
    return [tensor.cpu() for tensor in tensors]


@pytest.mark.parametrize("call", CALLS.strip().splitlines())
def test_a_sample_is_as_on_the_cpu(call):
    torch.testing.assert_close(outcome(call, "cuda"), outcome(call, "cpu"))
