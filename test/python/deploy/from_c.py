"""Builds driver.c with an exported model, and runs it."""

import os
import shlex
import subprocess
from pathlib import Path

import numpy as np
import torch
import zoo


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def flags_of(package, name="edgewise-runtime"):
    found = next(package.glob("lib*/**/pkgconfig"))
    environment = {**os.environ, "PKG_CONFIG_PATH": str(found)}
    flags = run("pkg-config", "--cflags", "--libs", name, env=environment)
    return [*shlex.split(flags), f"-Wl,-rpath,{found.parent}"]


def build_driver(folder, package, library, compiler="cc", flags=()):
    source, program = Path(__file__).with_name("driver.c"), folder / "driver"
    warnings = ["-std=c11", "-Wall", "-Werror", "-pedantic"]
    linked = [folder / library, *flags_of(package), f"-Wl,-rpath,{folder}"]
    run(compiler, *warnings, *flags, f"-I{folder}", source, *linked, "-o", program)
    return program


def encode(value):
    if isinstance(value, tuple):
        edge_index, nodes = value
        counts, array = [edge_index.shape[1], nodes, nodes], edge_index.int().numpy()
    else:
        array = np.asarray(value)
        counts = [len(array) if array.ndim else 0, 0, 0]
    return np.array(counts, np.int64).tobytes() + array.tobytes()


def check_from_c(command, folder, name, model, samples):
    """Compares each result with PyTorch's, and returns how often each call allocated."""
    inputs = [b"".join(map(encode, zoo.c_inputs(name, data))) for data in samples]
    files = [folder / f"{index}.bin" for index in range(len(samples))]
    for file, contents in zip(files, inputs, strict=True):
        file.write_bytes(contents)
    printed = run(*command, folder / "net.safetensors", *files)
    for data, file, contents in zip(samples, files, inputs, strict=True):
        with torch.no_grad():
            expected = model(*zoo.arguments(name, data))
        actual = torch.tensor(np.frombuffer(file.read_bytes()[len(contents) :], np.float32))
        zoo.assert_close(actual, expected.flatten())
    return list(map(int, printed.split()))
