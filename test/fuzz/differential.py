"""Runs random programs and their derivatives on every back end, and compares each with PyTorch."""

import argparse
import itertools
import sys
import time
from random import Random

import device
import test_random_on_device as on_device
import test_random_programs as on_cpu
from random_programs import generate
from random_programs.agreement import Expectation, IllConditioned
from random_programs.derivative import Derivative
from random_programs.running import run_module, runtime_graph

from edgewise import ir


def choose(seed):
    """The program, and the highest order of derivative to take."""
    random = Random(f"differential {seed}")
    width = random.choice([*on_device.WIDTHS, None, None, random.randint(1, 70)])
    program = generate(seed, width)
    # Wide rows on a hub's edges would take the emulator minutes.
    if width and width * len(program.graph.src) > 200_000:
        program = generate(seed)
    return program, random.choice([1, 1, 1, 2])


def gpu_problems(program, expectation, schedule):
    gradients = getattr(program, "gradients", [])
    module = ir.compile(
        program.text, gpu=device.ARCHITECTURE, gpu_schedule=schedule, gradients=gradients
    )
    graph = device.to_device(runtime_graph(program.graph))
    results = run_module(module, graph, [device.to_device(x) for x in program.inputs])
    yield from expectation.mismatches([device.to_host(result) for result in results])


def compare(program, seed):
    """What each back end gets wrong."""
    expectation = Expectation(program)
    cpu, schedule = Random(seed).choice(on_cpu.CPUS), on_device.schedule_for(seed)
    back_ends = {
        "reference": on_cpu.problems(program, expectation, "reference", cpu),
        f"fused for {cpu or 'this CPU'}": on_cpu.problems(program, expectation, "fused", cpu),
        f"GPU with the schedule '{schedule}'": gpu_problems(program, expectation, schedule),
    }
    found = []
    for name, problems in back_ends.items():
        try:
            found += [f"{name}: {problem}" for problem in problems]
        except (ir.CompileError, RuntimeError, ValueError) as error:
            found.append(f"{name}: {error}")
            if device.IS_EMULATED:
                device.emulator().ew_emulator_clear_fault()
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, required=True, help="that of the first program")
    parser.add_argument("--programs", type=int, default=sys.maxsize)
    parser.add_argument("--seconds", type=float, default=float("inf"), help="of CPU time")
    options = parser.parse_args()
    compared, failed = 0, []
    for seed in itertools.islice(itertools.count(options.seed), options.programs):
        if time.process_time() > options.seconds:
            break
        # First, so that a crash leaves it as the last line.
        print(f"python test/fuzz/run.py differential --seed {seed} --runs 1", flush=True)
        original, highest = choose(seed)
        program = original
        for order in range(highest + 1):
            program = Derivative(program) if order else program
            try:
                found = compare(program, seed)
            except IllConditioned:
                break
            compared += 1
            if found:
                print(original, *(f"order {order}, {text}" for text in found), sep="\n")
                failed.append(seed)
                break
    print(f"stat::number_of_executed_units: {compared}")
    if failed:
        sys.exit(f"these seeds fail: {failed}")


if __name__ == "__main__":
    main()
