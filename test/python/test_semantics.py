"""Mailboxes, empty nodes and partial updates, as docs/semantics.md describes them."""

import pytest
import torch
from program_text import (
    GRAPH,
    IDS,
    SCALARS,
    assert_close,
    assert_equal,
    chain,
    every_reducer,
    floats,
    graph_function,
    groups,
    ids,
    make_graph,
    random_floats,
    rows,
)

from edgewise import ir

ADD_ONE = """
  apply(%r: tensor<f32>) {
    %one = arith.constant dense<1.0> : tensor<f32>
    %s = arith.addf %r, %one : tensor<f32>
    graph.yield %s : tensor<f32>
  }"""


def reduce_region(body):
    """A reducer of scalar messages whose `body` computes %r from %mailbox and %degree."""
    return f"""
      reduce(%mailbox: tensor<?xf32>) {{
        %axis = arith.constant 0 : index
        %length = tensor.dim %mailbox, %axis : tensor<?xf32>
        %count = arith.index_cast %length : index to i64
        %real = arith.sitofp %count : i64 to f32
        %degree = tensor.splat %real : tensor<f32>
        %sum = graph.aggregate sum %mailbox : tensor<?xf32> -> tensor<f32>
        {body}
        graph.yield %r : tensor<f32>
      }}"""


def mailbox_prefix(length):
    """A reducer that returns the first `length` messages, padded with zeros."""
    return f"""
      reduce(%mailbox: tensor<?xf32>) {{
        %zeros = arith.constant dense<0.0> : tensor<{length}xf32>
        %r = linalg.generic {{
            indexing_maps = [affine_map<(m, k) -> (m)>, affine_map<(m, k) -> (k)>],
            iterator_types = ["reduction", "parallel"]}}
            ins(%mailbox : tensor<?xf32>) outs(%zeros : tensor<{length}xf32>) {{
        ^bb0(%message: f32, %total: f32):
          %position = linalg.index 0 : index
          %slot = linalg.index 1 : index
          %here = arith.cmpi eq, %position, %slot : index
          %zero = arith.constant 0.0 : f32
          %kept = arith.select %here, %message, %zero : f32
          %next = arith.addf %total, %kept : f32
          linalg.yield %next : f32
        }} -> tensor<{length}xf32>
        graph.yield %r : tensor<{length}xf32>
      }}"""


def message_at(position):
    return reduce_region(
        f"%r = tensor.extract_slice %mailbox[{position}] [1] [1] : tensor<?xf32> to tensor<f32>"
    )


def ten_edges():
    return make_graph([1, 3, 5, 0, 4, 2, 3, 3, 4, 5], [1, 1, 0, 0, 1, 2, 2, 0, 3, 3], 6)


class TestMailbox:
    def test_is_in_ascending_edge_id(self, build):
        module = build(graph_function(f"message copy_e {mailbox_prefix(3)}", rows(3), edge=SCALARS))
        expected = [[2, 3, 7], [0, 1, 4], [5, 6, 0], [8, 9, 0], [0, 0, 0], [0, 0, 0]]
        assert_equal(module(ten_edges(), torch.arange(10.0)), expected)

    def test_of_selected_edges_is_in_ascending_edge_id(self, build):
        regions = f"message copy_e {mailbox_prefix(4)}"
        module = build(
            graph_function(regions, rows(4), op="send_and_recv", edges=IDS, edge=SCALARS)
        )
        assert_equal(module(ten_edges(), ids([7, 2, 7, 3]), torch.arange(10.0))[0], [2, 3, 7, 7])

    @pytest.mark.parametrize("position", [0, 4100])
    def test_of_a_hub_keeps_its_order(self, build, position):
        module = build(
            graph_function(f"message copy_e {message_at(position)}", SCALARS, edge=SCALARS)
        )
        dst = torch.randint(2, (20_000,), generator=torch.Generator().manual_seed(0))
        edge_ids = torch.arange(20_000.0)
        result = module(make_graph(1 - dst, dst, 3), edge_ids)
        assert_equal(result, [edge_ids[dst == 0][position], edge_ids[dst == 1][position], 0])

    def test_length_is_each_nodes_own_degree(self, build):
        reducer = reduce_region("%r = math.absf %degree : tensor<f32>")
        module = build(graph_function(f"message copy_u {reducer}", SCALARS, src=SCALARS))
        degrees = [3, 0, 1, 10_000, 17]
        assert_equal(module(groups(degrees), torch.ones(1)), degrees)


class TestNodeWithoutMessages:
    @pytest.mark.parametrize("sign", [-1, 1])
    @pytest.mark.parametrize("shape", [(), (19,), (2, 3)], ids=str)
    def test_gets_zero_from_every_builtin(self, build, shape, sign):
        x = sign * (1 + random_floats(5, *shape).abs())
        for result in build(every_reducer(*shape))(chain(5), x):
            assert_equal(result, torch.cat([torch.zeros(1, *shape), x[:-1]]))

    @pytest.mark.parametrize(("sources", "destinations"), [(4, 4), (0, 0), (0, 3), (3, 0)])
    def test_in_a_graph_without_edges(self, build, sources, destinations):
        graph = make_graph([], [], sources, destinations)
        for result in build(every_reducer(19))(graph, torch.ones(sources, 19)):
            assert_equal(result, torch.zeros(destinations, 19))

    @pytest.mark.parametrize(
        ("body", "expected"),
        [
            ("%r = math.exp %sum : tensor<f32>", 54.59815),
            ("%r = math.log %sum : tensor<f32>", 1.386294),
            ("%r = arith.divf %sum, %degree : tensor<f32>", 2),
            ("%r = arith.divf %degree, %sum : tensor<f32>", 0.5),
            ("%r = math.rsqrt %degree : tensor<f32>", 0.707107),
            ("%r = arith.constant dense<7.0> : tensor<f32>", 7),
        ],
        ids=["exp", "log", "over degree", "over sum", "rsqrt of degree", "constant"],
    )
    def test_gets_zero_from_a_user_reducer(self, build, body, expected):
        module = build(
            graph_function(f"message copy_e {reduce_region(body)}", SCALARS, edge=SCALARS)
        )
        assert_close(module(groups([0, 2, 0]), floats([1, 3])), [0, expected, 0])

    def test_gets_zero_under_a_scale_of_one_over_its_degree(self, build):
        module = build(f"""
          func.func @f(%g: {GRAPH}, %x: tensor<?x5xf32>) -> tensor<?x5xf32> {{
            %counts = graph.degrees %g : {GRAPH}
            %degrees = arith.sitofp %counts : tensor<?xi64> to tensor<?xf32>
            %scale = math.rsqrt %degrees : tensor<?xf32>
            %scaled = graph.update_all %g : {GRAPH} src(%x : tensor<?x5xf32>)
                dst(%scale : tensor<?xf32>) message u_mul_v reduce sum -> tensor<?x5xf32>
            return %scaled : tensor<?x5xf32>
          }}""")
        assert_close(module(groups([0, 4, 0]), torch.ones(1, 5)), [[0] * 5, [2] * 5, [0] * 5])

    @pytest.mark.parametrize("reducer", ["sum", "mean", "max"])
    def test_gets_no_term_that_its_messages_would_share(self, build, reducer):
        regions = f"message u_add_v reduce {reducer}"
        module = build(graph_function(regions, SCALARS, src=SCALARS, dst=SCALARS))
        assert_equal(module(chain(2), floats([1, 2]), floats([torch.inf, 10])), [0, 11])

    @pytest.mark.parametrize(
        "reducer",
        ["reduce max", reduce_region("%r = math.exp %sum : tensor<f32>")],
        ids=["builtin", "region"],
    )
    def test_still_runs_apply(self, build, reducer):
        module = build(graph_function(f"message copy_u {reducer} {ADD_ONE}", SCALARS, src=SCALARS))
        assert module(chain(2), floats([-5, -5]))[0] == 1


class TestGraphs:
    @pytest.mark.parametrize("id_type", ["i32", "i64"])
    def test_self_loops_and_repeated_edges_count_and_edge_data_follows_edge_ids(
        self, build, id_type
    ):
        graph_type = f"!graph.graph<{id_type}>"
        regions = "message u_mul_e reduce sum"
        module = build(
            graph_function(regions, SCALARS, graph=graph_type, src=SCALARS, edge=SCALARS)
        )
        dtype = {"i32": torch.int32, "i64": torch.int64}[id_type]
        src, dst = torch.tensor([[2, 0, 1, 0, 2], [2, 1, 0, 1, 0]], dtype=dtype)
        result = module(ir.Graph(src, dst, 4), floats([1, 10, 100, 1000]), floats([1, 2, 3, 4, 5]))
        assert_equal(result, [530, 6, 100, 0])

    def test_edge_results_are_in_the_users_order(self, build):
        module = build(
            graph_function("message u_sub_v", SCALARS, op="apply_edges", src=SCALARS, dst=SCALARS)
        )
        graph = make_graph([1, 0, 1, 0], [2, 2, 0, 1], 2, 3)
        assert_equal(module(graph, floats([100, 200]), floats([1, 2, 3])), [197, 97, 199, 98])

    def test_derived_graphs_keep_edge_ids(self, build):
        counts = "tensor<?xi64>"
        module = build(f"""
          func.func @f(%g: {GRAPH}) -> ({counts}, {counts}, {counts}, {counts}) {{
            %reversed = graph.reverse %g : {GRAPH}
            %looped = graph.add_self_loops %reversed : {GRAPH}
            %src = graph.edges %looped[src] : {GRAPH}
            %dst = graph.edges %looped[dst] : {GRAPH}
            %ids = graph.edges %looped[edge] : {GRAPH}
            %degrees = graph.degrees %looped : {GRAPH}
            return %src, %dst, %ids, %degrees : {counts}, {counts}, {counts}, {counts}
          }}""")
        src, dst, edge_ids, degrees = module(make_graph([2, 0, 2], [1, 0, 0], 3))
        assert src.tolist() == [1, 0, 0, 0, 1, 2]
        assert dst.tolist() == [2, 0, 2, 0, 1, 2]
        assert edge_ids.tolist() == [0, 1, 2, 3, 4, 5]
        assert degrees.tolist() == [2, 1, 3]


def partial(op, regions, **lists):
    return graph_function(regions, SCALARS, op=op, **lists)


class TestPartialUpdates:
    # Edges 0 and 3 are parallel, and node 3 has no in-edge.
    SRC, DST = [0, 1, 2, 0, 3], [1, 2, 1, 1, 0]
    WEIGHTS = floats([1, 10, 100, 1000, 10_000])
    OLD = floats([-1, -2, -3, -4])

    def run(self, build, op, selection, regions="reduce sum", into=True):
        lists = {"edges" if op == "send_and_recv" else "nodes": [IDS] * len(selection)}
        lists |= {"into": SCALARS} if into else {}
        module = build(partial(op, f"message copy_e {regions}", **lists, edge=SCALARS))
        old = self.OLD.clone()
        arguments = [*map(ids, selection), *[old] * into, self.WEIGHTS]
        result = module(make_graph(self.SRC, self.DST, 4), *arguments)
        assert_equal(old, self.OLD)
        assert result.data_ptr() != old.data_ptr()
        return result.tolist()

    @pytest.mark.parametrize("nodes", [[2, 1], [1, 2], [2, 1, 2, 2]], ids=str)
    def test_pull_takes_a_set_and_reads_the_values_from_before(self, build, nodes):
        module = build(f"""
          func.func @f(%g: {GRAPH}, %nodes: {IDS}, %x: {SCALARS}) -> {SCALARS} {{
            %y = graph.pull %g : {GRAPH} nodes(%nodes : {IDS}) into(%x : {SCALARS})
                src(%x : {SCALARS}) dst(%x : {SCALARS}) message u_add_v reduce sum -> {SCALARS}
            return %y : {SCALARS}
          }}""")
        x = floats([1, 10, 100, 1000])
        assert_equal(module(chain(4), ids(nodes), x), [1, 11, 110, 1000])
        assert_equal(x, [1, 10, 100, 1000])

    def test_pull_writes_a_node_without_in_edges(self, build):
        assert self.run(build, "pull", [[3, 2]]) == [-1, -2, 10, 0]

    @pytest.mark.parametrize("nodes", [[0, 3], [3, 0, 0]], ids=str)
    def test_push_takes_a_set_and_writes_the_destinations(self, build, nodes):
        assert self.run(build, "push", [nodes]) == [10_000, 1001, -3, -4]

    def test_a_repeated_edge_id_sends_twice(self, build):
        assert self.run(build, "send_and_recv", [[2, 0, 2]]) == [-1, 201, -3, -4]

    def test_a_pair_means_the_lowest_of_parallel_edges(self, build):
        assert self.run(build, "send_and_recv", [[0, 3], [1, 0]]) == [10_000, 1, -3, -4]

    def test_a_repeated_pair_sends_the_same_edge_twice(self, build):
        assert self.run(build, "send_and_recv", [[0, 0], [1, 1]]) == [-1, 2, -3, -4]

    @pytest.mark.parametrize(
        ("op", "selection", "mean"),
        [
            ("push", [[0]], 500.5),
            ("send_and_recv", [[0, 2]], 50.5),
            ("send_and_recv", [[0, 2, 2, 2]], 75.25),
            ("send_and_recv", [[2, 0], [1, 1]], 50.5),
        ],
    )
    def test_mean_counts_only_the_edges_that_send(self, build, op, selection, mean):
        assert self.run(build, op, selection, "reduce mean") == [-1, mean, -3, -4]

    @pytest.mark.parametrize("into", [True, False])
    @pytest.mark.parametrize(
        ("op", "selection", "written"),
        [
            ("pull", [[2, 3]], {2: 11, 3: 1}),
            ("push", [[1]], {2: 11}),
            ("send_and_recv", [[1]], {2: 11}),
            ("send_and_recv", [[1], [2]], {2: 11}),
            ("pull", [[]], {}),
            ("push", [[]], {}),
            ("send_and_recv", [[]], {}),
            ("send_and_recv", [[], []], {}),
        ],
    )
    def test_apply_runs_on_the_written_rows_alone(self, build, op, selection, written, into):
        kept = self.OLD.tolist() if into else [0] * 4
        expected = [written.get(node, old) for node, old in enumerate(kept)]
        assert self.run(build, op, selection, f"reduce sum {ADD_ONE}", into) == expected


VIEWS = {
    "transposed": lambda rows: random_floats(5, 3, rows).permute(2, 1, 0),
    "every third row": lambda rows: random_floats(3 * rows, 3, 5)[::3],
    "every second column": lambda rows: random_floats(rows, 3, 10)[..., ::2],
    "offset window": lambda rows: random_floats(rows + 1, 4, 9)[1:, 1:, 3:8],
    "repeated row": lambda rows: random_floats(1, 3, 5).expand(rows, 3, 5),
    "repeated column": lambda rows: random_floats(rows, 3, 1).expand(rows, 3, 5),
}


class TestStrides:
    PRODUCT = graph_function(
        "message u_mul_e reduce sum", rows(3, 5), src=rows(3, 5), edge=rows(3, 5)
    )
    SRC, DST = torch.tensor([[2, 0, 1, 3, 2], [1, 1, 0, 3, 0]])

    def expected(self, x, w):
        return torch.zeros(4, 3, 5).index_add(0, self.DST, x[self.SRC] * w)

    @pytest.mark.parametrize("view", VIEWS)
    def test_features(self, build, view):
        x, w = VIEWS[view](4), VIEWS[view](5)
        assert_close(
            build(self.PRODUCT)(make_graph(self.SRC, self.DST, 4), x, w), self.expected(x, w)
        )

    def test_negative_strides(self, build):
        x, w = random_floats(4, 3, 5), random_floats(5, 3, 5)
        graph = make_graph(self.SRC, self.DST, 4)
        result = build(self.PRODUCT)(graph, x.numpy()[::-1], w.numpy()[..., ::-1])
        assert_close(torch.as_tensor(result), self.expected(x.flip(0), w.flip(-1)))

    def test_ids(self, build):
        pairs = ids([[0, 1], [1, 2], [2, 3]])
        graph = ir.Graph(pairs[:, 0], pairs[:, 1], 4)
        module = build(partial("pull", "message copy_u reduce sum", nodes=IDS, src=SCALARS))
        assert_equal(module(graph, ids([3, 2, 1, 2])[::2], floats([1, 2, 3, 4])), [0, 1, 0, 3])


@pytest.mark.slow
def test_offsets_are_64_bit(build):
    width, count = 256, 2**23 + 8
    # Rows that are never written take no memory, and are never read.
    x = torch.empty(count, width, dtype=torch.float16)
    src = [0, count // 2, count - 2, count - 1]
    x[src] = random_floats(4, width, dtype=torch.float16)
    assert x.numel() > 2**31
    features = rows(width, dtype="f16")
    module = build(graph_function("message copy_u reduce sum", features, src=features))
    assert_equal(module(make_graph(src, range(4), count, 4), x), x[src])


@pytest.mark.parametrize("stride", [-3, 0, 2**62])
def test_the_stride_of_a_slice_of_one_element_has_no_effect(build, stride):
    text = f"""func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {{
      %stride = arith.constant {stride} : index
      %one = tensor.extract_slice %x[3] [1] [%stride] : tensor<4xf32> to tensor<1xf32>
      %y = tensor.insert_slice %one into %x[1] [1] [%stride] : tensor<1xf32> into tensor<4xf32>
      return %y : tensor<4xf32>
    }}"""
    assert_equal(build(text)(torch.arange(4.0)), [0, 3, 2, 3])


def test_an_integer_is_rounded_when_it_is_converted_to_half_precision(build):
    text = """func.func @f(%n: tensor<3xi64>) -> tensor<3xf32> {
      %half = arith.sitofp %n : tensor<3xi64> to tensor<3xbf16>
      %wide = arith.extf %half : tensor<3xbf16> to tensor<3xf32>
      return %wide : tensor<3xf32>
    }"""
    assert_equal(build(text)(torch.tensor([256, 257, 259])), [256, 256, 260])


def test_the_reference_loses_no_small_term_of_a_hubs_sum():
    text = graph_function("message copy_e reduce sum", SCALARS, edge=SCALARS)
    terms = torch.cat([torch.tensor([2.0**24]), torch.ones(10_000)])
    result = ir.compile(text, lowering="reference")(groups([len(terms)]), terms)
    assert_equal(result, [2**24 + 10_000])
