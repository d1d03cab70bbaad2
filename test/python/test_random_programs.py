"""Random programs and their derivatives agree with PyTorch.

EDGEWISE_RANDOM_PROGRAMS sets how many run, `-k seed_0007` picks one, and
`python -m random_programs 7` prints it.
"""

import ctypes
import mmap
import os
import re

import pytest
import torch
from commands import tool
from random_programs import elementwise, generate, graphs, integers, regions
from random_programs.agreement import Expectation, IllConditioned, cancelled_scale
from random_programs.derivative import Derivative
from random_programs.evaluation import ProgramPrecision
from random_programs.running import bits, run_module, runtime_graph
from random_programs.values import DTYPES

from edgewise import ir

SEEDS = range(int(os.environ.get("EDGEWISE_RANDOM_PROGRAMS", "60")))
# Every program with its gradient, and every fourth with its second derivative.
CASES = [(seed, order) for seed in SEEDS for order in range(3 if seed % 4 == 0 else 2)]
LEVELS = {
    "AVX512": ["x86-64", "x86-64-v3", "x86-64-v4"],
    "AVX2": ["x86-64", "x86-64-v3"],
}
CPUS = [None, None, *LEVELS.get(torch.backends.cpu.get_cpu_capability(), [])]

SCHEDULES = [
    None,
    "fused-matrix=100000 stream-bytes=0",
    None,
    "block-bytes=1 prefetch-bytes=0",
    None,
    "block-bytes=1000000 prefetch-bytes=1000000 fused-matrix=64",
    None,
]

AVX512_SCHEDULE = "the schedule for AVX-512"

OTHER_OPS = {
    "arith": """addui_extended bitcast cmpf cmpi constant extf extsi extui fptosi fptoui index_cast
        index_castui mulsi_extended mului_extended select sitofp truncf trunci uitofp""",
    "math": "clampf fpowi sincos",
    "linalg": """batch_matmul batch_vecmat broadcast contract dot fill generic index map matmul
        matvec reduce select softmax transpose vecmat""",
    "tensor": """cast collapse_shape concat dim empty expand_shape extract extract_slice
        from_elements generate insert insert_slice pad reshape splat""",
    "graph": """add_self_loops aggregate apply_edges binary count degrees edge_softmax edges
        from_coo pull push reverse send_and_recv update_all""",
}
TRAITS = {
    *graphs.KINDS,
    *(f"product {product.__name__}" for product in regions.PRODUCTS),
    *("product after the sum", "weights kn", "weights nk", "bias", "weighted sum"),
    *("1 sweeps", "2 sweeps", "3 sweeps", "two graph ops", "integer results"),
    *("bipartite", "homogeneous", "edges by id", "edges by pair", "strided inputs"),
}


@pytest.fixture
def restore_threads():
    yield
    ir.set_num_threads(0)


def before_a_guard_page(tensor):
    """A copy that cannot be read past its end: sanitizers do not see into generated code."""
    if not tensor.is_contiguous() or not tensor.numel():
        return tensor
    guard = -(-tensor.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = mmap.mmap(-1, guard + mmap.PAGESIZE)
    copy = torch.frombuffer(
        pages, dtype=tensor.dtype, count=tensor.numel(), offset=guard - tensor.nbytes
    )
    end = ctypes.c_void_p(copy.data_ptr() + tensor.nbytes)
    assert ctypes.CDLL(None).mprotect(end, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    return copy.view(tensor.shape).copy_(tensor)


def run(module, graph, inputs, threads):
    ir.set_num_threads(threads)
    return run_module(module, runtime_graph(graph), inputs)


def compile_program(program, lowering, cpu, schedule):
    gradients = getattr(program, "gradients", [])
    if lowering != AVX512_SCHEDULE:
        split = lowering == "fused"
        return ir.compile(
            program.text,
            lowering=lowering,
            cpu=cpu,
            gradients=gradients,
            split=split,
            cpu_schedule=schedule,
        )
    # LLVM splits the wide vectors where it must, so any machine can check their indexing.
    passes = ["--graph-normalize", "--graph-reorder"]
    for arguments, _ in gradients:
        options = f"split=false drop-unused=false arguments={','.join(map(str, arguments))}"
        passes += [f"--graph-differentiate={options}", "--graph-reorder"]
    passes += ["--graph-fuse", "--convert-graph-to-sparse=cpu=x86-64-v4", "--graph-lower-to-llvm"]
    return ir.compile(tool("edgewise-opt", *passes, input=program.text).stdout)


def problems(program, expectation, lowering, cpu, schedule=None):
    inputs = [before_a_guard_page(tensor) for tensor in program.inputs]
    before = bits(inputs)
    module = compile_program(program, lowering, cpu, schedule)
    results = run(module, program.graph, inputs, threads=1)
    yield from expectation.mismatches(results)
    for threads in (2, 3):
        if bits(run(module, program.graph, inputs, threads)) != bits(results):
            yield f"{threads} threads give other bits than one"
    if bits(inputs) != before:
        yield "an input was changed"


@pytest.mark.usefixtures("restore_threads")
@pytest.mark.parametrize(
    "seed, order", CASES, ids=[f"seed_{seed:04}-order_{order}" for seed, order in CASES]
)
def test_agrees_with_pytorch(seed, order):
    program, cpu = generate(seed), CPUS[seed % len(CPUS)]
    schedule = SCHEDULES[seed % len(SCHEDULES)]
    # Printed first, so that it is shown whatever goes wrong.
    print(f"// cpu: {cpu}, schedule: {schedule}\n{program}")
    lowerings = ["reference", "fused"] + ["sparsifier"] * ("weighted sum" in program.traits)
    for _ in range(order):
        program = Derivative(program)
    try:
        expectation = Expectation(program)
    except IllConditioned as reason:
        pytest.skip(str(reason))
    if "x86-64" in CPUS and seed % 2:
        lowerings.append(AVX512_SCHEDULE)
    found = [
        f"seed {seed}, {lowering}: {problem}"
        for lowering in lowerings
        for problem in problems(program, expectation, lowering, cpu, schedule)
    ]
    assert not found, "\n".join(found)


def program_without_halves(seed):
    return next(
        program
        for program in map(generate, range(100 * seed, 100 * seed + 100))
        if len(program.graph.src) and program.function.dtypes <= {"f32", "f64"}
    )


@pytest.mark.parametrize("seed", range(12))
def test_agreement_rule_notices_one_wrong_element(seed):
    program = program_without_halves(seed)
    expectation = Expectation(program)
    results = program.evaluate(ProgramPrecision())
    assert not expectation.mismatches(results)
    results[0] = results[0].clone()
    last_row = results[0][-1]
    last_row[(0,) * last_row.ndim] += 1e-3 * (1 + last_row.abs().max())
    assert len(expectation.mismatches(results)) == 1


@pytest.mark.parametrize("seed", range(12))
def test_agreement_rule_notices_a_gradient_that_is_off_by_a_thousandth(seed):
    derivative = Derivative(program_without_halves(seed))
    expectation = Expectation(derivative)
    gradients = derivative.evaluate(ProgramPrecision())
    assert not expectation.mismatches(gradients)
    assert expectation.mismatches([gradient * 1.001 for gradient in gradients])


def test_only_a_gradient_that_cancels_borrows_a_scale():
    cancelled, unused, small, large = (
        torch.tensor([0, peak], dtype=torch.float64) for peak in (-1e-15, 0, -3, 200)
    )
    gradients = [cancelled, unused, small, large, torch.empty(0)]
    assert [cancelled_scale(gradient, gradients) for gradient in gradients[:4]] == [3, 0, 0, 0]


def test_a_seed_fixes_its_program():
    first, second = generate(3), generate(3)
    assert first.text == second.text
    torch.testing.assert_close(first.inputs, second.inputs, rtol=0, atol=0)


def test_first_500_seeds_cover_everything():
    programs = [generate(seed) for seed in range(500)]
    text = "\n".join(program.text for program in programs)
    ops = {
        *elementwise.CONTINUOUS,
        *elementwise.DISCONTINUOUS,
        *elementwise.CLASSIFICATIONS,
        *integers.OPS,
        *(f"{dialect}.{op}" for dialect, names in OTHER_OPS.items() for op in names.split()),
    }
    assert ops - set(re.findall(r"= ([a-z]+\.\w+)", text)) == set()
    assert set(DTYPES) - set(re.findall(r"tensor<\?[x\d]*x(\w+)>", text)) == set()
    assert {program.graph.id_type for program in programs} == {"i32", "i64"}
    assert TRAITS - set().union(*(program.traits for program in programs)) == set()
    builtins = {"copy_u", "copy_v", "copy_e", "_add_", "_sub_", "_mul_", "_div_", "_dot_"}
    clauses = {"into(", "apply(", "message [", "reduce [", "reduce prod"}
    assert {part for part in builtins | clauses if part not in text} == set()
