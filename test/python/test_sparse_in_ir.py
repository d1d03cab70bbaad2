"""Sparse tensors in compiled functions. gpu/test_ops_on_device.py repeats the tests that
take `compile_module` on a GPU."""

import itertools

import numpy as np
import pytest
import torch
from derivative_checks import as_tuple, check_derivatives
from program_text import GRAPH, assert_equal, floats, ids, make_graph, row, rows
from sparse_formats import DTYPES, Format, Sample, formats

from edgewise import ir

COO, CSR, CSC = MATRICES = [Format(layout, 2, ("?", "?")) for layout in ("coo", "csr", "csc")]
# The first axis, and the entries: no rows, no entries, mostly empty rows, and many duplicates.
SIZES = [(0, 0), (3, 0), (1, 1), (9, 4), (4, 40), (70, 300)]
each_matrix = pytest.mark.parametrize("matrix", MATRICES, ids=lambda matrix: matrix.layout)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def assert_same(actual, expected):
    for result, wanted in zip(as_tuple(actual), expected, strict=True):
        torch.testing.assert_close(result, wanted, rtol=0, atol=0)


def targets_of(source):
    """In the other index width, so that none is the source's own encoding."""
    return formats(*source.shape, bits=96 - source.bits, dtype=source.dtype)


def conversions(source, targets, name=None):
    lines, results = [], {}
    for index, target in enumerate(targets):
        text, arrays = target.disassemble(f"%b{index}")
        lines += [f"%b{index} = sparse_tensor.convert %a : {source.type} to {target.type}", text]
        results |= arrays
    return source.function(name or source.name, "\n".join(lines), results)


def converted_arrays(sample, targets):
    return [array for target in targets for array in sample.converted(target).arrays]


SOURCES = formats("?", 5) + formats("?", 3, 4, bits=64) + formats("?", 2, 3, 2)
EVERY_PAIR = "\n".join(conversions(source, targets_of(source)) for source in SOURCES)
each_source = pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.name)


@each_source
def test_every_pair_of_formats(compile_module, source):
    function = compile_module(EVERY_PAIR)(source.name)
    for length, entries in SIZES:
        sample = source.random((length, *source.shape[1:]), entries)
        assert_same(function(*sample.arguments), converted_arrays(sample, targets_of(source)))


DIFFERENTIATED = [source for source in SOURCES if len(source.shape) < 4]


@pytest.mark.parametrize("source", DIFFERENTIATED, ids=lambda source: source.name)
def test_derivatives_for_every_pair_of_formats(compile_module, source):
    text = "\n".join(conversions(source, targets_of(source)) for source in DIFFERENTIATED)
    for length, entries in SIZES[:-1]:
        sample = source.random((length, *source.shape[1:]), entries)

        def oracle(values, sample=sample):
            return converted_arrays(sample.with_values(values), targets_of(source))

        check_derivatives(compile_module, text, source.name, sample.arguments, oracle)


@each_matrix
def test_matrices_agree_with_scipy_and_torch_sparse(compile_module, matrix):
    scipy = pytest.importorskip("scipy.sparse")
    targets = [target.but(bits=64) for target in MATRICES]
    text = "\n".join(conversions(source, targets) for source in MATRICES)
    for shape, entries in [((0, 0), 0), ((3, 0), 0), ((4, 6), 0), ((9, 2), 5), ((30, 50), 900)]:
        sample = matrix.random(shape, entries)
        actual = compile_module(text)(matrix.name)(*sample.arguments)

        coo = scipy.coo_array((sample.values, tuple(sample.coordinates)), shape)
        csr, csc = coo.tocsr(), coo.tocsc()
        expected = [*csr.tocoo().coords, csr.data, csr.indptr, csr.indices, csr.data]
        for result, wanted in zip(
            actual, [*expected, csc.indptr, csc.indices, csc.data], strict=True
        ):
            np.testing.assert_array_equal(result, wanted)

        indices = torch.stack(sample.coordinates)
        coo = torch.sparse_coo_tensor(
            indices, sample.values, shape, check_invariants=True
        ).coalesce()
        assert_same(actual[:3], [*coo.indices(), coo.values()])


def test_every_type_of_value(compile_module):
    sources = [Format("coo", 2, ("?", 5), dtype=dtype) for dtype in DTYPES]
    sources += [source.but(layout="dense", sparse_rank=0) for source in sources]
    texts = [conversions(s, targets_of(s), s.layout + s.dtype) for s in sources]
    for source in sources:
        sample = source.random((4, 5), 30)
        actual = compile_module("\n".join(texts))(source.layout + source.dtype)(*sample.arguments)
        assert_same(actual, converted_arrays(sample, targets_of(source)))


def test_half_precision_is_summed_in_f32_and_has_a_gradient(compile_module):
    source = COO.but(shape=("?", 1), dtype="f16")
    target = source.but(layout="dense", sparse_rank=0)
    text = conversions(source, [target], "f")
    arguments = [ids([0] * 4096), ids([0] * 4096), torch.ones(4096, dtype=torch.float16), 1]
    assert_equal(compile_module(text, 1)("f_forward")(*arguments), [[4096]])
    seed = torch.full((1, 1), 3, dtype=torch.float16)
    gradient = compile_module(text, 1)("f_backward")(*arguments, None, seed)
    assert_same(gradient, [torch.full((4096,), 3, dtype=torch.float16)])


def transposition(source, target, axes, name, sizes=""):
    text, results = target.disassemble("%b")
    body = f"""
      %out = tensor.empty({sizes}) : {target.type}
      %b = linalg.transpose ins(%a : {source.type}) outs(%out : {target.type})
          permutation = {list(axes)}
      {text}"""
    return source.function(name, body, results)


def test_transposes_of_static_shapes_and_their_derivatives(compile_module):
    cases = []
    for shape, axes in [((4, 6), (1, 0)), ((2, 3, 4), (2, 0, 1))]:
        pairs = itertools.product(formats(*shape), formats(*(shape[axis] for axis in axes)))
        cases += [(source, target, axes) for source, target in pairs][1:]
    text = "\n".join(transposition(*case, f"f{index}") for index, case in enumerate(cases))
    for index, (source, target, axes) in enumerate(cases):
        sample = source.random(source.shape, 12)

        def oracle(values, sample=sample, target=target, axes=axes):
            return sample.with_values(values).converted(target, axes).arrays

        check_derivatives(compile_module, text, f"f{index}", sample.arguments, oracle)


def test_a_transpose_of_a_dynamic_shape(compile_module):
    right = transposition(CSR, CSR, (1, 0), "right", "%size1, %size0")
    module = compile_module(right + transposition(CSR, CSR, (1, 0), "wrong", "%size0, %size1"))
    sample = CSR.random((3, 8), 20)
    assert_same(module("right")(*sample.arguments), sample.converted(CSR, (1, 0)).arrays)
    with pytest.raises(ValueError, match="axis 0 of the 'outs' of a transpose: expected 8, got 3"):
        module("wrong")(*sample.arguments)


def inspection(source):
    """The arrays as given and coalesced, through a private call, then the counts."""
    given, as_given = source.disassemble("%same")
    coalesced, as_coalesced = source.disassemble("%b")
    body = f"""
      %same = sparse_tensor.convert %a : {source.type} to {source.type}
      %b = call @coalesce_{source.name}(%a) : ({source.type}) -> {source.type}
      {given}
      {coalesced}
      %c0 = arith.constant 0 : index
      %length = tensor.dim %b, %c0 : {source.type}
      %stored = sparse_tensor.number_of_entries %b : {source.type}"""
    results = as_given | as_coalesced | {"%length": "index", "%stored": "index"}
    return f"""
      func.func private @coalesce_{source.name}(%a: {source.type}) -> {source.type} {{
        %b = graph.coalesce %a : {source.type}
        return %b : {source.type}
      }}{source.function(source.name, body, results)}"""


def test_entries_stay_as_given_until_they_are_coalesced(compile_module):
    sources = [Format("coo", 1, ("?",)), *(s for s in SOURCES if s.layout != "dense")]
    for source in sources:
        sample = source.random((6, *source.shape[1:]), 25)
        actual = compile_module("\n".join(map(inspection, sources)))(source.name)(*sample.arguments)
        coalesced = sample.converted(source)
        counts = [torch.tensor(6), torch.tensor(coalesced.values.numel())]
        assert_same(actual, sample.arrays + coalesced.arrays + counts)


def test_coalescing_in_a_huge_shape(compile_module):
    source, last = Format("coo", 4, (10**6,) * 4), 10**6 - 1
    indices = [ids([last, 0, last, last]), ids([last, 7, last, 0])] * 2
    results = compile_module(inspection(source))(source.name)(*indices, floats([1, 2, 4, 8]))
    expected = [ids([0, last, last]), ids([7, 0, last])] * 2
    assert_same(results[5:10], [*expected, floats([2, 8, 5])])


def as_graph(matrix):
    body = f"""
      %g, %w = graph.from_sparse %a : {matrix.type} -> {GRAPH}, {matrix.array_types[-1]}
      %src = graph.edges %g[src] : {GRAPH}
      %dst = graph.edges %g[dst] : {GRAPH}
      %degrees = graph.degrees %g : {GRAPH}"""
    results = dict.fromkeys(["%src", "%dst", "%degrees"], rows(dtype="i64"))
    return matrix.function(matrix.name, body, results | {"%w": matrix.array_types[-1]})


def test_each_entry_becomes_an_edge_from_its_row_to_its_column(compile_module):
    matrices = [*MATRICES, COO.but(shape=("?", "?", 3))]
    for matrix, (length, entries) in itertools.product(matrices, SIZES):
        sample = matrix.random((length, 7, *matrix.shape[2:]), entries)
        actual = compile_module("\n".join(map(as_graph, matrices)))(matrix.name)(*sample.arguments)
        degrees = sample.coordinates[1].bincount(minlength=7)
        assert_same(actual, [*sample.coordinates, degrees, sample.values])


def from_graph(matrix):
    text, results = matrix.disassemble("%a")
    types = ", ".join(results.values())
    return f"""
      func.func @{matrix.name}(%g: {GRAPH}, %w: {rows()}) -> ({types}) {{
        %a = graph.to_sparse %g, %w : {GRAPH}, {rows()} -> {matrix.type}
        {text}
        return {", ".join(results)} : {types}
      }}"""


@each_matrix
def test_a_graph_becomes_a_matrix(compile_module, matrix):
    text = "\n".join(from_graph(matrix.but(shape=("?", 6))) for matrix in MATRICES)
    sample = COO.random((4, 6), 30)
    graph = make_graph(*sample.coordinates, 4, 6)

    def oracle(values):
        given = sample.with_values(values)
        return (given if matrix == COO else given.converted(matrix)).arrays

    check_derivatives(compile_module, text, matrix.name, [graph, sample.values], oracle)
    forward = compile_module(text, 1)(f"{matrix.name}_forward")
    with pytest.raises(ValueError, match="one row per edge: expected 30, got 29"):
        forward(graph, sample.values[1:])
    with pytest.raises(ValueError, match="axis 1 of a graph's sparse matrix: expected 6, got 7"):
        forward(make_graph(*sample.coordinates, 4, 7), sample.values)


def product(matrix, name, *width):
    x, y = (row(size, *width, dtype=matrix.dtype) for size in matrix.shape[::-1])
    op = "linalg.matmul" if width else "linalg.matvec"
    body = f"%z = {op} ins(%a, %x : {matrix.type}, {x}) outs(%y : {y}) -> {y}"
    return matrix.function(name, body, {"%z": y}, [f"%x: {x}", f"%y: {y}"])


def test_products_and_their_derivatives(compile_module):
    cases = [(COO, 3), (CSC,), (CSR.but(shape=("?", 5), bits=64), 8), (CSR.but(shape=(4, 5)), 2)]
    text = "\n".join(product(case[0], f"f{index}", *case[1:]) for index, case in enumerate(cases))
    for index, (matrix, *width) in enumerate(cases):
        for length, entries in SIZES[:-1] if matrix.shape[0] == "?" else [(4, 9)]:
            sample = matrix.random((length, 5), entries)
            arguments = [*sample.arguments, torch.randn(5, *width), torch.randn(length, *width)]

            def oracle(values, x, y, sample=sample):
                return [y + sample.with_values(values).dense() @ x]

            check_derivatives(compile_module, text, f"f{index}", arguments, oracle)


def test_products_of_other_types(compile_module):
    matrices = [CSR.but(dtype=dtype) for dtype in ("i1", "i32", "f16", "f64")]
    module = compile_module("\n".join(product(matrix, matrix.dtype, 3) for matrix in matrices))
    for matrix in matrices:
        sample, dtype = matrix.random((6, 5), 12), DTYPES[matrix.dtype]
        x, y = torch.randint(2, (5, 3)), torch.randint(2, (6, 3))
        actual = module(matrix.dtype)(*sample.arguments, x.to(dtype), y.to(dtype))
        assert_same(actual, [(y + sample.dense().long() @ x).to(dtype)])


def test_conversions_between_kernels(compile_module):
    """The sparse matrix comes from a sum and a ReLU, and its conversion feeds another graph."""
    csr, csc = CSR.but(shape=("?", 4)), CSC.but(shape=("?", 4))
    text = f"""
      func.func @f(%g: {GRAPH}, %x: {rows(4)}, %z: {rows()}) -> {rows()} {{
        %sum = graph.update_all %g : {GRAPH} src(%x : {rows(4)}) message copy_u reduce sum
            -> {rows(4)}
        %zero = arith.subf %sum, %sum : {rows(4)}
        %positive = arith.cmpf ogt, %sum, %zero : {rows(4)}
        %relu = arith.select %positive, %sum, %zero : {rows(4, dtype="i1")}, {rows(4)}
        %a = sparse_tensor.convert %relu : {rows(4)} to {csr.type}
        %b = sparse_tensor.convert %a : {csr.type} to {csc.type}
        %h, %w = graph.from_sparse %b : {csc.type} -> {GRAPH}, {rows()}
        %t = math.tanh %w : {rows()}
        %y = graph.update_all %h : {GRAPH} src(%z : {rows()}) edge(%t : {rows()})
            message u_mul_e reduce sum -> {rows()}
        %square = arith.mulf %y, %y : {rows()}
        return %square : {rows()}
      }}"""
    src, dst = torch.randint(9, (2, 20))

    def oracle(x, z):
        return [(z @ torch.zeros(9, 4).index_add(0, dst, x[src]).relu().tanh()) ** 2]

    arguments = [make_graph(src, dst, 9), torch.randn(9, 4), torch.randn(9)]
    check_derivatives(compile_module, text, "f", arguments, oracle)


def test_attention_on_merged_edges(compile_module):
    """Edge values that a kernel computes are converted, and then used on the new graph."""
    text = f"""
      func.func @f(%g: {GRAPH}, %x: {rows(4)}) -> {rows(4)} {{
        %dots = graph.apply_edges %g : {GRAPH} src(%x : {rows(4)}) dst(%x : {rows(4)})
            message u_dot_v -> {rows(1)}
        %logits = tensor.collapse_shape %dots [[0, 1]] : {rows(1)} into {rows()}
        %a = graph.to_sparse %g, %logits : {GRAPH}, {rows()} -> {CSC.type}
        %merged, %sums = graph.from_sparse %a : {CSC.type} -> {GRAPH}, {rows()}
        %weights = graph.edge_softmax %merged, %sums : {GRAPH}, {rows()}
        %y = graph.update_all %merged : {GRAPH} src(%x : {rows(4)}) edge(%weights : {rows()})
            message u_mul_e reduce sum -> {rows(4)}
        return %y : {rows(4)}
      }}"""
    src, dst = torch.randint(6, (2, 30))
    counts = Sample(COO, (7, 7), [src, dst], torch.ones(30)).dense()

    def oracle(x):
        weights = (counts * (x @ x.T)).exp() * (counts > 0)
        return [(weights / (weights.sum(0) + (counts.sum(0) == 0))).T @ x]

    arguments = [make_graph(src, dst, 7), torch.randn(7, 4) / 2]
    check_derivatives(compile_module, text, "f", arguments, oracle)


def test_upstreams_assemble_and_an_empty_tensor(compile_module):
    coo, csr = COO.but(shape=(3, 4)), CSR.but(shape=(3, 4))

    def to_dense(name, matrix, positions, indices, values):
        return f"""
          func.func @{name}(%p: {positions}, %i: {indices}, %v: {values}) -> {row(3, 4)} {{
            %a = sparse_tensor.assemble (%p, %i), %v : ({positions}, {indices}), {values}
                to {matrix.type}
            %dense = sparse_tensor.convert %a : {matrix.type} to {row(3, 4)}
            return %dense : {row(3, 4)}
          }}"""

    text = to_dense("coo", coo, "tensor<2xi32>", "tensor<7x2xi32>", row(7))
    text += to_dense("csr", csr, "tensor<4xi32>", "tensor<?xi32>", rows())
    for matrix in coo, csr:
        sample = matrix.random((3, 4), 7)
        *pattern, values = sample.arrays
        if matrix == coo:
            pattern = [ids([0, 7]), torch.stack(pattern, 1)]

        def oracle(values, sample=sample):
            return [sample.with_values(values).dense()]

        check_derivatives(compile_module, text, matrix.layout, [*pattern, values], oracle)
    with pytest.raises(ValueError, match="offset"):
        compile_module(text, 1)("coo_forward")(ids([0, 6]), ids([[0, 0]] * 7), values)

    arrays, results = CSR.disassemble("%b")
    body = f"%b = tensor.empty(%size0, %size1) : {CSR.type}\n{arrays}"
    actual = compile_module(COO.function("f", body, results))("f")(*COO.random((3, 9), 2).arguments)
    assert_same(actual, [ids([0] * 4), ids([]), floats([])])


def test_constant_arrays_and_values_without_elements(compile_module):
    matrix, hollow = CSR.but(shape=(2, 3)), COO.but(shape=("?", 3, 0))
    text = f"""
      func.func @constant(%x: {row(3)}) -> {row(2)} {{
        %offsets = arith.constant dense<[0, 1, 3]> : tensor<3xi32>
        %columns = arith.constant dense<[2, 1, 0]> : tensor<3xi32>
        %twos = arith.constant dense<2.0> : {row(3)}
        %a = graph.assemble %offsets, %columns, %twos
            : tensor<3xi32>, tensor<3xi32>, {row(3)} -> {matrix.type}
        %zeros = arith.constant dense<0.0> : {row(2)}
        %y = linalg.matvec ins(%a, %x : {matrix.type}, {row(3)}) outs(%zeros : {row(2)}) -> {row(2)}
        return %y : {row(2)}
      }}{conversions(hollow, targets_of(hollow)[:3], "hollow")}"""
    dense, sample = floats([[0, 0, 2], [2, 2, 0]]), hollow.random((4, 3, 0), 5)
    check_derivatives(compile_module, text, "constant", [torch.randn(3)], lambda x: [dense @ x])
    arrays = compile_module(text)("hollow")(*sample.arguments)
    assert [array.shape for array in arrays if array.is_floating_point()] == [
        (4, 3, 0),
        (len(sample.coordinates[0].unique()), 3, 0),
        (torch.stack(sample.coordinates).unique(dim=1).shape[1], 0),
    ]


def test_a_cast_checks_the_sizes(compile_module):
    narrow = CSR.but(shape=("?", 4))
    body = f"""%b = tensor.cast %a : {CSR.type} to {narrow.type}
               %dense = sparse_tensor.convert %b : {narrow.type} to {rows(4)}"""
    function = compile_module(CSR.function("f", body, {"%dense": rows(4)}))("f")
    sample = CSR.random((3, 4), 6)
    assert_equal(function(*sample.arguments), sample.dense())
    with pytest.raises(ValueError, match=r"axis 1 of a sparse tensor .*: expected 4, got 5"):
        function(*CSR.random((3, 5), 6).arguments)


BATCHED = Format("csr", 3, ("?", "?", "?"))


@pytest.mark.parametrize(
    "source, pattern, values, sizes, message",
    [
        (COO, [[0, 3], [0, 0]], 2, (3, 3), "index 3 of entry 1 on axis 0 is out of range"),
        (COO, [[0, 1], [0, -1]], 2, (3, 3), "index -1 of entry 1 on axis 1 is negative"),
        (COO, [[0, 1], [0]], 2, (3, 3), "argument 1 needs one index for each value"),
        (COO, [[0, 1], [0, 1]], 3, (3, 3), "expected 3, got 2"),
        (COO, [[], []], 0, (-2, 3), "negative length -2"),
        (CSR, [[0, 2], [-1, -1]], 2, (1, 2), "index -1 of entry 0"),
        (CSR, [[0, 1], [0]], 1, (2, 10), "offset"),
        (CSR, [[], []], 0, (0, 10), "offset"),
        (CSR, [[1, 2], [0, 1]], 2, (1, 2), "offset"),
        (CSR, [[0, 3, 2], [0, 1]], 2, (2, 2), "offset"),
        (CSC, [[0, 1, 2**31 - 1], [0, 1]], 2, (2, 2), "offset"),
        (CSC, [[0, 1, 2], [0, 5]], 2, (5, 2), "index 5 of entry 1 on axis 0"),
        (BATCHED, [[0, 1, 1, 2], [0, 1]], 2, (2, 1, 2), "offset"),
    ],
)
def test_bad_arrays_fail_the_call(compile_module, source, pattern, values, sizes, message):
    """Whether the tensor is aggregated or never read."""
    sources = [*MATRICES, BATCHED]
    unread = [s.function(f"unread_{s.name}", "", {"%array2": rows()}) for s in sources]
    module = compile_module("\n".join(unread + [product(m, m.name) for m in MATRICES]))
    arguments = [*map(ids, pattern), torch.ones(values), *sizes]
    with pytest.raises(ValueError, match=message):
        module(f"unread_{source.name}")(*arguments)
    if source != BATCHED:
        with pytest.raises(ValueError, match=message):
            module(source.name)(*arguments, torch.ones(sizes[1]), torch.ones(abs(sizes[0])))
    good = Sample(COO, (1, 1), [torch.tensor([0])] * 2, floats([2]))
    assert_equal(module(COO.name)(*good.arguments, floats([3]), floats([1])), [7])


def test_a_product_checks_its_rows(compile_module):
    function = compile_module(product(COO, "f"))("f")
    arguments = COO.random((3, 4), 6).arguments
    with pytest.raises(ValueError, match=r"argument 5 needs one row per column.*expected 4, got 3"):
        function(*arguments, torch.ones(3), torch.ones(3))
    with pytest.raises(ValueError, match=r"argument 6 needs one row per row.*expected 3, got 4"):
        function(*arguments, torch.ones(4), torch.ones(4))


def test_a_chain_of_conversions_reuses_its_workspace():
    def workspace(steps):
        chain = [COO] + [CSR, CSC, COO] * steps
        lines = [
            f"%a{step + 1} = sparse_tensor.convert %a{step or ''} : {source.type} to {target.type}"
            for step, (source, target) in enumerate(itertools.pairwise(chain))
        ]
        text, results = COO.disassemble(f"%a{3 * steps}")
        module = ir.compile(COO.function("f", "\n".join([*lines, text]), results))
        ir.release_workspace()
        for _ in range(steps):
            module(*arguments)
        return ir.workspace_bytes()

    arguments = COO.random((1000, 1000), 20_000).arguments
    assert 0 < workspace(10) <= 1.2 * workspace(2)


def test_a_wrong_type_in_dataflow_form_fails_the_call():
    module = ir.compile(f"""
      func.func @f(%x: {rows(2)}, %n: index) -> {rows(64)} {{
        %two = arith.constant 2 : index
        %y = graph.convert_arrays dense values(%x : {rows(2)}) sizes(%n, %two) axes [0, 1] to dense
            -> {rows(64)}
        return %y : {rows(64)}
      }}""")
    with pytest.raises(ValueError, match="the converted values"):
        module(torch.ones(3, 2), 3)
    with pytest.raises(ValueError, match="300"):
        module(torch.ones(3, 2), 300)


@pytest.mark.parametrize("sizes", [(300, 2), (3, 64), (4, 2)])
def test_a_view_in_dataflow_form_checks_its_sizes(sizes):
    module = ir.compile(f"""
      func.func @f(%x: {rows(2)}, %n: index, %m: index) -> tensor<3x2xf32> {{
        %y = graph.convert_arrays dense values(%x : {rows(2)}) sizes(%n, %m) axes [0, 1] to dense
            -> tensor<3x2xf32>
        return %y : tensor<3x2xf32>
      }}""")
    x = torch.arange(8.0).view(4, 2)
    assert torch.equal(module(x[:3], 3, 2), x[:3])
    for wrong in x[:3], x:
        with pytest.raises(ValueError, match="the converted values"):
            module(wrong, *sizes)
