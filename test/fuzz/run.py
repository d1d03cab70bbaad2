"""Runs fuzzers, each for some CPU time or a number of inputs. docs/fuzzing.md is the manual."""

import argparse
import os
import random
import resource
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import native_inputs

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
TEST_MODULES = [str(ROOT / "test/python"), str(ROOT / "test/python/gpu")]
# The most bytes in an input.
LIBFUZZER = {"files": 1024, "api": 2048, "compiler": 8192, "readers": 8192}
FUZZERS = [*LIBFUZZER, "differential"]
# The Makefile says why LLVM needs these.
SANITIZER = "allow_user_poisoning=0:use_sigaltstack=0:malloc_context_size=8"


def shared_libfuzzer(build):
    """atheris has one only together with an older sanitizer."""
    archive = Path(sysconfig.get_path("platlib"), "libclang_rt.fuzzer_no_main.a")
    library, whole = (
        build / "fuzz/libfuzzer.so",
        f"-Wl,--whole-archive,{archive},--no-whole-archive",
    )
    if not library.exists():
        subprocess.run(["clang++-22", "-shared", whole, "-o", library], check=True)
    return library


def environment_for(name, build):
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(ROOT / "python"), *TEST_MODULES]),
        "EDGEWISE_TEST_EMULATOR": str(build / "lib/libedgewise_emulator.so"),
        "OMP_NUM_THREADS": "1",
        "OMP_WAIT_POLICY": "passive",
    }
    is_sanitized = "EDGEWISE_SANITIZERS:STRING=address" in (build / "CMakeCache.txt").read_text()
    if not is_sanitized or name not in ("readers", "differential"):
        return environment
    # The extension stays the development build's, and finds the sanitized libraries first.
    file = f"-print-file-name=libclang_rt.asan-{os.uname().machine}.so"
    libraries = [subprocess.check_output(["clang-22", file], text=True).strip(), "libstdc++.so.6"]
    if name == "readers":
        # Coverage goes to the first library that takes it, and the sanitizer would drop it.
        libraries.insert(0, shared_libfuzzer(build))
    more = "detect_leaks=0:allocator_may_return_null=1:verify_asan_link_order=0"
    return environment | {
        "LD_PRELOAD": " ".join(map(str, libraries)),
        "LD_LIBRARY_PATH": str(build / "lib"),
        "ASAN_OPTIONS": f"{SANITIZER}:{more}",
    }


def program_for(name, build):
    script = HERE / f"{name}.py"
    return [sys.executable, script] if script.exists() else [build / f"bin/edgewise-fuzz-{name}"]


def write_first_inputs(name, options, corpus):
    if name == "readers":
        return  # It makes its own.
    sys.path += TEST_MODULES
    more = {"random_programs": 150} if name == "compiler" and options.runs is None else {}
    for number, data in enumerate(getattr(native_inputs, name)(options.build, **more)):
        (corpus / f"first-{number}").write_bytes(data)


def arguments_for(name, options, corpus):
    seed, seconds = options.seed, 60 * options.minutes
    if name == "differential":
        limit = f"--seconds={seconds}" if options.runs is None else f"--programs={options.runs}"
        return [f"--seed={seed}", limit]
    # What depends on time or on addresses would keep a seed from fixing the run.
    counted = [f"-runs={options.runs}", "-use_cmp=0", "-reload=0", "-verbosity=0"]
    timed = ["-entropic_scale_per_exec_time=1"]
    return [
        *(corpus, f"-seed={seed}", f"-max_len={LIBFUZZER[name]}", "-len_control=0"),
        *("-timeout=120", "-rss_limit_mb=4096", "-print_funcs=0", "-print_final_stats=1"),
        f"-artifact_prefix={options.build}/fuzz/{name}-",
        *(timed if options.runs is None else counted),
    ]


def seconds_used():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def stop_after(process, seconds):
    """libFuzzer's own limit is on the wall clock, which says little on a busy machine."""
    while process.poll() is None:
        fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
        if int(fields[11]) + int(fields[12]) >= seconds * os.sysconf("SC_CLK_TCK"):
            process.send_signal(signal.SIGUSR1)
        time.sleep(1)


def fuzz(name, options, corpus):
    if name in LIBFUZZER:
        corpus.mkdir(exist_ok=True)
        write_first_inputs(name, options, corpus)
    command = [*program_for(name, options.build), *arguments_for(name, options, corpus)]
    with subprocess.Popen(command, env=environment_for(name, options.build)) as process:
        if name in LIBFUZZER and options.runs is None:
            # Until the fuzzer has started, the signal would end it as a fault does.
            stop_after(process, max(60 * options.minutes, 30))
    return process.returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(FUZZERS)}; by default all")
    parser.add_argument("--build", type=Path, default=ROOT / "build-sanitizers")
    parser.add_argument("--minutes", type=float, default=20, help="of CPU time for each")
    parser.add_argument("--runs", type=int, help="so many inputs instead, from a new corpus")
    parser.add_argument("--seed", type=int, default=random.randrange(1, 2**31))
    parser.add_argument("--replay", metavar="FILE", help="run only this input")
    options = parser.parse_args()
    options.build = options.build.resolve()
    os.environ.update(ASAN_OPTIONS=SANITIZER, UBSAN_OPTIONS="print_stacktrace=1")
    if unknown := set(options.names) - set(FUZZERS):
        parser.error(f"there is no fuzzer {min(unknown)!r}")
    (options.build / "fuzz").mkdir(exist_ok=True)
    if options.replay:
        if len(options.names) != 1 or options.names[0] not in LIBFUZZER:
            parser.error(f"--replay needs one of {', '.join(LIBFUZZER)}")
        command = [*program_for(*options.names, options.build), options.replay]
        return subprocess.call(command, env=environment_for(*options.names, options.build))
    failed = []
    for name in options.names or FUZZERS:
        with tempfile.TemporaryDirectory(prefix="edgewise-corpus-") as fresh:
            kept, start = options.build / "fuzz" / name, seconds_used()
            if not fuzz(name, options, kept if options.runs is None else Path(fresh)):
                failed.append(name)
        print(f"{name}: {(seconds_used() - start) / 60:.1f} CPU minutes, from seed {options.seed}")
    return f"these found a fault: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
