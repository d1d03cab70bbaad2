"""The CPU's schedule and the autotuner. The clock is a stand-in, so nothing here is timed."""

import math

import pytest
import torch

import edgewise as ew
from edgewise import ir, tuning
from edgewise.program import Program

TEXT = """
!rows = tensor<?x16xf32>
func.func @layer(%g: !graph.graph<i64>, %x: !rows, %w: tensor<16x16xf32>) -> !rows {
  %h = graph.update_all %g : !graph.graph<i64> src(%x : !rows)
      message(%u: tensor<16xf32>) {
        %zero = arith.constant dense<0.0> : tensor<16xf32>
        %m = linalg.vecmat ins(%u, %w : tensor<16xf32>, tensor<16x16xf32>)
            outs(%zero : tensor<16xf32>) -> tensor<16xf32>
        graph.yield %m : tensor<16xf32>
      }
      reduce sum -> !rows
  return %h : !rows
}
"""


def check(program, num_edges=20_000):
    torch.manual_seed(0)
    src, dst = torch.randint(2000, (2, num_edges))
    x, w = (torch.randint(-3, 4, (rows, 16)).float().requires_grad_() for rows in (2000, 16))
    expected = torch.zeros(2000, 16).index_add(0, dst, x[src] @ w)
    (found,) = program(ir.Graph(src, dst, 2000), x, w)
    assert x.grad is None
    assert torch.equal(found, expected)
    gradients = [torch.autograd.grad(result.sum(), (x, w)) for result in (found, expected)]
    torch.testing.assert_close(*gradients, rtol=0, atol=0)


class Machine:
    """Each setting multiplies a trial's time by its cost. Records what is tried and compiled."""

    def __init__(self, monkeypatch):
        self.costs, self.now, self.tried, self.compiled = {}, 0.0, [], []
        make_trial, compile_text = Program._trial, ir.compile

        def timed_trial(program, *arguments):
            trial = make_trial(program, *arguments)
            return lambda: (trial(), self.spend(program._schedule or ""))

        def recording_compile(text, **options):
            self.compiled.append(options["cpu_schedule"])
            return compile_text(text, **options)

        monkeypatch.setattr(tuning, "perf_counter", lambda: self.now)
        monkeypatch.setattr(tuning, "_ROUNDS", 1)
        monkeypatch.setattr(Program, "_trial", timed_trial)
        monkeypatch.setattr(ir, "compile", recording_compile)

    def spend(self, schedule):
        self.tried.append(schedule)
        self.now += math.prod(self.costs.get(name, 1) for name in schedule.split())

    def schedule_of_a_new_program(self, **options):
        self.tried.clear()
        self.compiled.clear()
        check(Program(TEXT), **options)
        return self.compiled[-1]


@pytest.fixture
def machine(monkeypatch, tmp_path):
    monkeypatch.setenv("EDGEWISE_CACHE", str(tmp_path))
    monkeypatch.setattr(tuning, "_enabled", None)
    return Machine(monkeypatch)


def test_the_fastest_settings_are_combined_and_kept(machine, tmp_path):
    ew.set_autotune(True)
    machine.costs = {"prefetch-bytes=0": 0.8, "fused-matrix=16384": 0.5, "block-bytes=16384": 0.99}
    program = Program(TEXT)
    check(program)
    count = len(machine.tried)
    check(program, num_edges=21_000)
    assert len(machine.tried) == count > 0
    assert machine.schedule_of_a_new_program() == "prefetch-bytes=0 fused-matrix=16384"
    assert not machine.tried

    # The default ignores what is kept.
    ew.set_autotune(False)
    assert machine.schedule_of_a_new_program() is None and not machine.tried

    ew.set_autotune(True)
    (path,) = tmp_path.glob("*.schedule")
    machine.costs = {}
    for damaged in (b"", b"warps=2\n", b"\xff\n"):
        path.write_bytes(damaged)
        machine.schedule_of_a_new_program()
        assert machine.tried and path.read_text() == "\n"

    machine.schedule_of_a_new_program(num_edges=40_000)
    assert machine.tried


def test_a_schedule_that_does_not_compile_is_passed_over(machine, monkeypatch):
    monkeypatch.setattr(tuning, "_CPU_SETTINGS", (("warps=2",), ("block-bytes=1",)))
    machine.costs = {"warps=2": 0.1, "block-bytes=1": 0.5}
    ew.set_autotune(True)
    machine.schedule_of_a_new_program()
    assert machine.schedule_of_a_new_program() == "block-bytes=1"


@pytest.mark.parametrize(
    ("fitting", "chosen"), [((), None), (("", "block-bytes=1"), "block-bytes=1")]
)
def test_a_trial_that_lacks_memory_is_passed_over(machine, monkeypatch, fitting, chosen):
    def spend(schedule, spend=machine.spend):
        spend(schedule)
        if schedule not in fitting:
            raise MemoryError

    monkeypatch.setattr(tuning, "_CPU_SETTINGS", (("block-bytes=2", "block-bytes=1"),))
    monkeypatch.setattr(machine, "spend", spend)
    machine.costs = {"block-bytes=2": 0.1, "block-bytes=1": 0.5}
    ew.set_autotune(True)
    machine.schedule_of_a_new_program()
    assert machine.schedule_of_a_new_program() == chosen


def test_each_thread_count_has_its_own_choice(machine):
    ew.set_autotune(True)
    machine.schedule_of_a_new_program()
    ir.set_num_threads(torch.get_num_threads() + 1)
    try:
        machine.schedule_of_a_new_program()
    finally:
        ir.set_num_threads(0)
    assert machine.tried


def test_nothing_is_timed_unless_asked_and_worth_it(machine, monkeypatch):
    assert machine.schedule_of_a_new_program() is None and not machine.tried
    ew.set_autotune(True)
    assert machine.schedule_of_a_new_program(num_edges=100) is None and not machine.tried
    monkeypatch.setenv("EDGEWISE_CPU_SCHEDULE", "block-bytes=1")
    assert machine.schedule_of_a_new_program() == "block-bytes=1" and not machine.tried


def test_the_environment_turns_it_on(machine, monkeypatch):
    monkeypatch.setenv("EDGEWISE_AUTOTUNE", "yes")
    with pytest.raises(ValueError, match="EDGEWISE_AUTOTUNE must be 0 or 1, got 'yes'"):
        check(Program(TEXT))
    monkeypatch.setenv("EDGEWISE_AUTOTUNE", "1")
    assert tuning.is_enabled()


@pytest.mark.parametrize(("most", "uses_blas"), [(0, True), (255, True), (256, False)])
def test_a_small_matrix_can_join_a_kernel(most, uses_blas):
    remarks = ir.compile(TEXT, cpu_schedule=f"fused-matrix={most}").remarks
    assert any("to the BLAS" in remark for remark in remarks) == uses_blas


@pytest.mark.parametrize(
    "schedule", ["warps=2", "block-bytes=-1", "cpu=znver3", "block-bytes=1},{"]
)
def test_a_wrong_schedule_is_refused(schedule):
    with pytest.raises(ir.CompileError, match="cannot read the CPU schedule .*prefetch-bytes=8192"):
        ir.compile(TEXT, cpu_schedule=schedule)


def test_a_cpus_schedule_is_refused_for_a_gpu():
    with pytest.raises(ir.CompileError, match="'block-bytes=1' does not apply to sm_90"):
        ir.compile(TEXT, gpu="sm_90", cpu_schedule="block-bytes=1")
