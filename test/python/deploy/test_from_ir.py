"""Models that are written as IR, and compiled by edgewise-compile."""

import re

import pytest
import torch
from commands import ROOT, tool
from from_c import flags_of, run
from safetensors.torch import save_file

from edgewise import ir

SCALE = next(
    text
    for text in re.findall(r"```mlir\n(.*?)```", (ROOT / "docs/language.md").read_text(), re.DOTALL)
    if "graph.weight" in text
)
NEGATE = """func.func @"negate it"(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = arith.negf %x : tensor<?xf32>
  return %y : tensor<?xf32>
}"""
PROGRAM = r"""
#include "one.h"
#include "two.h"
#include <stdio.h>
int main(int argc, char **argv) {
  float numbers[] = {1, 2}, scaled[2], negated[2];
  int64_t length = 2;
  DLTensor x = ew_tensor_view(numbers, kDLFloat, 32, 1, &length), y = x, z = x;
  y.data = scaled, z.data = negated;
  ew_context *context;
  ew_model *scale, *negate;
  if (ew_context_create(&context) || one_load(argv[1], &scale) ||
      two_negate_it_load(NULL, &negate) || one_run_into(context, scale, &x, &y) ||
      two_negate_it_run_into(context, negate, &y, &z))
    return 1;
  printf("%g %g", negated[0], negated[1]);
}
"""


def test_a_program_links_several_folders_and_functions(tmp_path, package):
    (tmp_path / "one.mlir").write_text(SCALE)
    (tmp_path / "main.c").write_text(PROGRAM)
    save_file({"layer.factor": torch.tensor(3.0), "steps": torch.ones(1)}, tmp_path / "weights")
    folder = ["--emit=folder", "-o", "made/here"]
    tool("edgewise-compile", "one.mlir", *folder, cwd=tmp_path)
    tool("edgewise-compile", "-", "--name=two", *folder, input=SCALE + NEGATE, cwd=tmp_path)
    header = (tmp_path / "made/here/one.h").read_text()
    assert "in_x float32 [n]: a value for each node" in header and "out_scaled" in header
    files = ["main.c", "-Imade/here", "made/here/libone.a", "made/here/libtwo.a"]
    run("cc", *files, *flags_of(package), "-o", "main", cwd=tmp_path)
    assert run(tmp_path / "main", tmp_path / "weights") == "-3 -6"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--emit=folder"], r"C identifier, got 'my-model' \(see --name\)"),
        (["--emit=folder", "--name=ew_model"], "has the runtime's prefix"),
        (["--emit=folder", "--name=net", "--symbol=other"], "--symbol is for objects"),
        (["--emit=folder", "--name=net", "--linker=absent-cc"], "needs 'absent-cc' on the PATH"),
        (["--emit=folder", "--name=net", "--cpu=haswell,abacus"], "unknown CPU 'abacus'"),
        (["--name=net"], "--name is for --emit=folder"),
    ],
)
def test_wrong_options_write_no_file(tmp_path, options, message):
    source = tmp_path / "my-model.mlir"
    source.write_text(SCALE)
    done = tool("edgewise-compile", source, *options, "-o", tmp_path / "out", check=False)
    assert done.returncode == 1 and re.search(message, done.stderr)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [source]


@pytest.mark.parametrize("lowering", ["fused", "reference"])
def test_a_cast_between_rows_and_a_static_axis(lowering):
    text = """func.func @f(%g: !graph.graph<i64>, %table: tensor<3x2xf32>) -> tensor<3x2xf32> {
      %rows = tensor.cast %table : tensor<3x2xf32> to tensor<?x2xf32>
      %h = graph.update_all %g : !graph.graph<i64> src(%rows : tensor<?x2xf32>)
          message copy_u reduce sum -> tensor<?x2xf32>
      %sums = tensor.cast %h : tensor<?x2xf32> to tensor<3x2xf32>
      return %sums : tensor<3x2xf32>
    }"""
    module, table = ir.compile(text, lowering=lowering), torch.arange(6.0).view(3, 2)
    src, dst = torch.tensor([0, 1, 1]), torch.tensor([2, 2, 0])
    expected = torch.zeros(3, 2).index_add(0, dst, table[src])
    assert torch.equal(module(ir.Graph(src, dst, 3), table), expected)
    for counts in (4, 3), (3, 4):
        with pytest.raises(ValueError, match="expected 3, got 4|expected 4, got 3"):
            module(ir.Graph(src, dst, *counts), table)
