"""Compiled functions on PyTorch's CUDA tensors: its memory, its streams and its autograd."""

import gc

import device
import pytest
import torch
from cuda_checks import captured, never_waiting
from program_text import graph_function, rows
from torch.overrides import TorchFunctionMode

from edgewise import ir
from edgewise.program import Program

NODES, EDGES = 20, 90
_generator = torch.Generator().manual_seed(0)
SRC, DST = torch.randint(NODES, (2, EDGES), generator=_generator, dtype=torch.int32)

SUM = Program(graph_function("message copy_u reduce sum", rows(8), src=rows(8)))
WEIGHTED = Program(graph_function("message u_mul_e reduce sum", rows(8), src=rows(8), edge=rows(8)))
PROJECT = Program("""
func.func @project(%x: tensor<?x64xf32>, %w: tensor<64x64xf32>) -> tensor<?x64xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %rows = tensor.dim %x, %c0 : tensor<?x64xf32>
  %empty = tensor.empty(%rows) : tensor<?x64xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x64xf32>) -> tensor<?x64xf32>
  %y = linalg.matmul ins(%x, %w : tensor<?x64xf32>, tensor<64x64xf32>)
      outs(%zeros : tensor<?x64xf32>) -> tensor<?x64xf32>
  return %y : tensor<?x64xf32>
}""")


def make_graph(where="cuda"):
    return ir.Graph(SRC.to(where), DST.to(where), NODES)


def summed(x, w=1):
    x = x.cpu()
    return torch.zeros_like(x).index_add(0, DST, x[SRC] * (w.cpu() if torch.is_tensor(w) else w))


def leaf(*shape):
    return torch.randn(shape).cuda().requires_grad_()


LAYOUTS = {
    "dense": lambda: torch.randn(NODES, 8).cuda(),
    "misaligned": lambda: torch.randn(NODES * 8 + 1).cuda()[1:].view(NODES, 8),
    "transposed": lambda: torch.randn(8, NODES).cuda().T,
    "expanded": lambda: torch.randn(()).cuda().expand(NODES, 8),
    "lazily negated": lambda: torch.randn(NODES, 8).cuda()._neg_view(),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_needs_no_wait(layout):
    graph, x = make_graph(), LAYOUTS[layout]()
    SUM(graph, x)
    with never_waiting():
        (result,) = SUM(graph, x)
    assert type(result) is torch.Tensor and result.device == x.device
    torch.testing.assert_close(result.cpu(), summed(x))


def test_one_program_serves_both_devices():
    x, graph = torch.randn(NODES, 8), make_graph("cpu")
    torch.testing.assert_close(SUM(graph, x)[0], summed(x))
    torch.testing.assert_close(SUM(graph.to("cuda"), x.cuda())[0].cpu(), summed(x))
    for arguments in [(graph, x.cuda()), (graph.to("cuda"), x)]:
        with pytest.raises(ValueError, match="argument 1: .*CPU"):
            SUM(*arguments)


def test_gradients_to_the_third_order():
    def derivatives(function, x, w):
        found, value = [], function(x, w)
        for _ in range(3):
            found += torch.autograd.grad(value.sin().sum(), (x, w), create_graph=True)
            value = found[-1]
        return found

    program = Program(WEIGHTED.text.replace("f32", "f64"))
    graph, x, w = make_graph(), leaf(NODES, 8).double(), leaf(EDGES, 8).double()
    ours = derivatives(lambda x, w: program(graph, x, w)[0], x, w)
    torch.testing.assert_close(ours, derivatives(summed, x, w))


def test_an_input_that_no_derivative_reads():
    graph, x = make_graph(), leaf(NODES, 8)
    ours, expected = (
        torch.autograd.grad(h.square().sum(), x, create_graph=True)
        for h in (SUM(graph, x)[0], summed(x))
    )
    torch.testing.assert_close(ours, expected, rtol=1e-4, atol=1e-4)


def test_products_are_pytorchs_and_ignore_autocast():
    products = []

    class Watch(TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            if func is torch.mm:
                products.append(kwargs["out"].device)
            return func(*args, **(kwargs or {}))

    x, w = leaf(10, 64), leaf(64, 64)
    with Watch(), torch.autocast("cuda"):
        (y,) = PROJECT(x, w)
    assert products == [x.device]
    ours, expected = ([z, *torch.autograd.grad(z.sin().sum(), (x, w))] for z in (y, x @ w))
    torch.testing.assert_close(ours, expected, rtol=1e-4, atol=1e-4)


def test_all_memory_is_pytorchs_and_goes_back():
    x = LAYOUTS["transposed"]()
    SUM(make_graph(), x)
    gc.collect()
    idle = torch.cuda.memory_allocated()
    graph = make_graph()
    graph.build("csc")
    SUM(graph, x)
    with_graph = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    (result,) = SUM(graph, x)
    assert idle < with_graph < torch.cuda.memory_allocated() < torch.cuda.max_memory_allocated()
    # Only a tensor that PyTorch made itself can grow, or heeds record_stream.
    assert result.untyped_storage().resizable()
    del result
    assert torch.cuda.memory_allocated() == with_graph
    del graph
    assert torch.cuda.memory_allocated() == idle


def test_running_out_of_memory_is_pytorchs_error():
    one, idle = torch.ones(()).cuda(), torch.cuda.memory_allocated()
    widen = Program(f"""func.func @f(%x: {rows()}) -> {rows(2**20)} {{
      %c0 = arith.constant 0 : index
      %rows = tensor.dim %x, %c0 : {rows()}
      %empty = tensor.empty(%rows) : {rows(2**20)}
      %y = linalg.broadcast ins(%x : {rows()}) outs(%empty : {rows(2**20)}) dimensions = [1]
      return %y : {rows(2**20)}
    }}""")
    # First for a dense copy of the argument, and then for the result.
    for length in (2**40, 2**18):
        with pytest.raises(torch.OutOfMemoryError):
            widen(one.expand(length))
    gc.collect()
    assert torch.cuda.memory_allocated() <= idle
    x = LAYOUTS["dense"]()
    torch.testing.assert_close(SUM(make_graph(), x)[0].cpu(), summed(x))


@pytest.mark.skipif(not device.IS_EMULATED, reason="only the emulator tells a kernel's stream")
def test_all_work_goes_on_the_current_stream():
    side, emulator = torch.cuda.Stream(), device.emulator()
    emulator.ew_emulator_reset_counters()
    with torch.cuda.stream(side):
        graph, x = make_graph("cpu").to("cuda"), leaf(NODES, 8)
        make_graph().build("csr")
        (result,) = SUM(graph, x)
    result.sum().backward()
    assert emulator.ew_emulator_get(b"streams") == 1
    assert emulator.ew_emulator_stream(0) == side.cuda_stream


def test_another_librarys_array_waits_for_the_current_stream():
    x, side, streams = LAYOUTS["dense"](), torch.cuda.Stream(), []
    w = torch.randn(EDGES, 8)
    array = ir.DeviceArray(w)

    class Foreign:
        __dlpack_device__ = array.__dlpack_device__

        def __dlpack__(self, stream):
            streams.append(stream)
            return array.__dlpack__(stream=stream)

    with torch.cuda.stream(side):
        result = WEIGHTED.compile(device.ARCHITECTURE)(make_graph(), x, Foreign()).cpu()
    assert streams == [side.cuda_stream]
    torch.testing.assert_close(result, summed(x, w))


def test_forward_and_backward_replay_in_a_cuda_graph():
    graph, x, w = make_graph(), leaf(NODES, 8), leaf(EDGES, 8)
    cotangent = torch.randn(8, NODES).cuda().T

    def step():
        (h,) = WEIGHTED(graph, x, w)
        return h.detach(), *torch.autograd.grad(h, (x, w), cotangent)

    replay, results = captured(step)
    for _ in range(2):
        x.detach().copy_(torch.randn(NODES, 8))
        replay()
        h = summed(x, w).cuda()
        expected = (h, *torch.autograd.grad(h, (x, w), cotangent))
        torch.testing.assert_close(results, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="it needs two GPUs")
def test_the_arguments_choose_among_gpus():
    first, x = make_graph("cuda:0"), torch.randn(NODES, 8).to("cuda:1").requires_grad_()
    second = first.to("cuda:1")
    (result,) = SUM(second, x)
    assert (second.device, result.device, torch.cuda.current_device()) == ("cuda:1", x.device, 0)
    ours, expected = ([h.cpu(), *torch.autograd.grad(h.sum(), x)] for h in (result, summed(x)))
    torch.testing.assert_close(ours, expected)
    with torch.cuda.device(1):
        assert first.to("cuda").device == "cuda:1"
    with pytest.raises(ValueError, match="(?=.*0)(?=.*1).*(GPU|cuda)"):
        SUM(first, x)


def test_the_schedule_comes_from_the_environment(monkeypatch):
    monkeypatch.setenv("EDGEWISE_GPU_SCHEDULE", "no-such-option=1")
    program, x = Program(SUM.text), torch.randn(NODES, 8)
    torch.testing.assert_close(program(make_graph("cpu"), x)[0], summed(x))
    with pytest.raises((ValueError, ir.CompileError), match="no-such-option"):
        program(make_graph(), x.cuda())


def test_the_autotuner_tries_the_gpus_schedules(monkeypatch, tmp_path):
    monkeypatch.setenv("EDGEWISE_CACHE", str(tmp_path))
    monkeypatch.setattr("edgewise.program._LEAST_TUNED_BITS", 0)
    monkeypatch.setattr("edgewise.tuning._ROUNDS", 1)
    monkeypatch.setattr("edgewise.tuning._enabled", True)
    x = torch.randn(NODES, 8, requires_grad=True)
    (result,) = Program(SUM.text)(make_graph(), x.cuda())
    ours, expected = ([h.cpu(), *torch.autograd.grad(h.sum(), x)] for h in (result, summed(x)))
    torch.testing.assert_close(ours, expected)
    assert len(list(tmp_path.glob("*.schedule"))) == 1
    assert len(list(tmp_path.glob("*.kernel"))) >= 9
