"""Each mistake is a ``DGLError`` that names the value."""

import re

import pytest
import torch
from sampling_scenes import edge_ids, shop, star

import edgewise as ew

# A call, and then part of its message.
MISTAKES = """
g.sample_neighbors([0, 9], 1) | got 9
g.sample_neighbors([-2], 1) | got -2
g.sample_neighbors([0.5], 1) | 0.5
g.sample_neighbors({"dog": [0]}, 1) | dog
g.sample_neighbors([0], -2) | -1 or more, got -2
g.sample_neighbors([0], 1.5) | an integer, got 1.5
g.sample_neighbors([0], [1, 2]) | each of the 1 edge types, got 2: [1, 2]
g.sample_neighbors([0], 2**40, replace=True) | 1099511627776 edges
g.sample_neighbors([0], 1, "up") | got 'up'
g.sample_neighbors([0], 1, prob="absent") | 'absent'
g.sample_neighbors([0], 1, prob=torch.ones(4)) | name of an edge field, got Tensor
g.sample_neighbors([0], 1, prob="negative") | not negative, got -0.5 for edge 2
g.sample_neighbors([1], 0, prob="nan") | got nan for edge 1
g.sample_neighbors([0], 1, prob="inf") | got inf for edge 3
g.sample_neighbors([0], 1, prob="wide") | each of the 4 edges, got shape (4, 2)
g.sample_neighbors([0], 1, exclude_edges=[4]) | got 4
g.sample_neighbors([0], 1, output_device="moon") | moon
h.sample_neighbors([0], 1) | user
h.sample_neighbors({"item": [3]}, 1) | got 3
h.sample_neighbors({"item": [0]}, {"buys": 1}) | got 1: ('item', 'tempts', 'user') has none
h.sample_neighbors({"item": [0]}, {"eats": 1}) | eats
h.sample_neighbors({"item": [0]}, 1, exclude_edges={"eats": [0]}) | eats
h.sample_neighbors({"item": [0]}, 1, exclude_edges=[0]) | buys
g.select_topk(1, "absent") | 'absent'
g.select_topk(1, "nan") | edge 1 must be a number, got nan
g.select_topk(-3, "inf") | k must be -1 or more, got -3
g.select_topk(1, "wide") | got shape (4, 2)
h.select_topk([1, 1], "w") | k for each of the 4 edge types, got 2
g.sample_etype_neighbors([5], [0, 4], [1]) | got 5
g.sample_etype_neighbors([0], [0, 2, 4], [1, 1, 1]) | each of the 2 edge types, got 3
g.sample_etype_neighbors([0], [0, 2, 3], [1, 1]) | edges, 4, got [0, 2, 3]
g.sample_etype_neighbors([0], [0, 3, 2, 4], 1) | got [0, 3, 2, 4]
g.sample_etype_neighbors([0], [], 1) | got []
g.sample_etype_neighbors([0], fanout=[1]) | got neither
g.sample_etype_neighbors([0], [0, 4], [1], etypes=[0] * 4) | got both
g.sample_etype_neighbors([0], [1, 1], etypes=[0, 1, 2, 0]) | each of the 3 edge types, got 2
g.sample_etype_neighbors([0], [1, 1], etypes=[0, 1, -1, 0]) | got -1
g.sample_etype_neighbors([0], [1, 1], etypes=[0, 1]) | each of the 4 edges, got shape (2,)
g.sample_etype_neighbors([0], [1, 1], etypes="absent") | 'absent'
g.sample_etype_neighbors([0], [0, 1, 4], 1, prob=torch.ones(3)) | got shape (3,)
g.sample_etype_neighbors([0], [0, 1, 4], 1, prob=[None]) | prob for each of the 2 edge types, got 1
g.sample_etype_neighbors([0], [0, 1, 4], 1, prob=[None, torch.ones(2)]) | each of the 3 edges
g.sample_etype_neighbors([0], [0, 1, 4], 1, prob=[-torch.ones(1), None]) | prob[0] must be
h.sample_etype_neighbors({"item": [0]}, [0, 4], [1]) | one edge type
ew.sort_csr_by_tag(g, [0, 1]) | each of the 5 nodes, got 2
ew.sort_csc_by_tag(g, [0, 1, -3, 0], tag_type="edge") | got -3
ew.sort_csc_by_tag(g, [0] * 5, tag_type="face") | got 'face'
ew.sort_csc_by_tag(h, [0]) | one edge type
g.sample_neighbors_biased([0], 1, [1, 1]) | no tag offsets '_TAG_OFFSET'; sort_csc_by_tag
t.sample_neighbors_biased([0], 1, [1, 1], "out") | out-edges are not sorted by tag
t.sample_neighbors_biased([7], 1, [1, 1]) | got 7
t.sample_neighbors_biased([0], 1, [1, 1, 1]) | must have shape [5, 4], got [5, 3]
t.sample_neighbors_biased([0], 1, [1, -2]) | bias of tag 1 must be finite and not negative, got -2
t.sample_neighbors_biased([0], 1, [torch.nan, 1]) | got nan
t.sample_neighbors_biased([0], 1, "ab") | got 'ab'
t.sample_neighbors_biased([0], 2**40, [1, 1], replace=True) | 1099511627776 edges
with_offsets([0, 2, 5]) | node 0 must run from 0 to its degree, 4, got 0 to 5
with_offsets([1, 2, 4]) | got 1 to 4
with_offsets([0, 9, 4]) | got 9 after 0
with_offsets([0, -1, 4]) | got -1 after 0
with_offsets([0.0, 2.0, 4.0]) | got torch.float32
ew.to_block(g, [0, 3, 0]) | node 0 is at positions 0 and 2
ew.to_block(g, [0, 3, 3], include_dst_in_src=False) | destinations must be distinct, but node 3
ew.to_block(g, [1]) | node 0 is an edge's destination
ew.to_block(g, [0, 8]) | got 8
ew.to_block(g, [0], src_nodes=[0, 1, 2, 4]) | node 3 is an edge's source
ew.to_block(g, [0], src_nodes=[1, 0]) | must start with the destinations
ew.to_block(g, [0], src_nodes=[0, 1, 1]) | sources must be distinct, but node 1
ew.to_block(h, {"item": [0, 1, 2]}) | node 0 of type 'user' is an edge's destination
ew.to_block(ew.to_block(g)) | from a block
g.sample_neighbors_fused([2, 0, 2], 1) | node 2 is at positions 0 and 2
blocks(h, {"shop": [1, 1]}, [1]) | node 1 of type 'shop'
blocks(g, [0], 3) | got 3
blocks(g, [0], [1], prob="inf", mask="nan") | 'inf' and 'nan'
blocks(g, [0], [1], threads=10**6) | got 1000000
"""


@pytest.mark.parametrize("line", MISTAKES.strip().splitlines())
def test_a_mistake_names_the_value(line):
    g = star(4)
    t = ew.sort_csc_by_tag(g, [0, 1, 0, 1], tag_type="edge")
    g.edata["negative"] = torch.tensor([1, 1, -0.5, 1])
    g.edata["nan"] = torch.tensor([1, torch.nan, 1, 1])
    g.edata["inf"] = torch.tensor([1, 1, 1, torch.inf])
    g.edata["wide"] = torch.ones(4, 2)

    def with_offsets(row):
        t.ndata["_TAG_OFFSET"] = torch.tensor([row] + [[0] * 3] * 4)
        t.sample_neighbors_biased([0], 1, [1, 1])

    names = {"ew": ew, "torch": torch, "blocks": ew.sampling.sample_blocks, "h": shop()}
    call, message = line.split(" | ")
    with pytest.raises(ew.DGLError, match=re.escape(message)):
        eval(call, names | {"g": g, "t": t, "with_offsets": with_offsets})
    block = g.sample_neighbors_fused([3, 0], -1)
    assert block.srcdata[ew.NID].tolist() == [3, 0, 1, 2, 4] and edge_ids(block) == [0, 1, 2, 3]
