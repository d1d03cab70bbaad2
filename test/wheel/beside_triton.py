"""Compiles with Edgewise's LLVM and with Triton's, in turn. The argument says which loads first."""

import sys


def use_edgewise(width):
    import torch

    from edgewise import ir

    rows = f"tensor<?x{width}xf32>"
    neighbor_sum = ir.compile(f"""
        func.func @sum(%g: !graph.graph<i64>, %x: {rows}) -> {rows} {{
          %h = graph.update_all %g : !graph.graph<i64> src(%x : {rows})
              message copy_u reduce sum -> {rows}
          return %h : {rows}
        }}""")
    src, dst, x = torch.tensor([0, 1, 1]), torch.tensor([2, 2, 0]), torch.rand(3, width)
    expected = torch.zeros_like(x).index_add(0, dst, x[src])
    torch.testing.assert_close(neighbor_sum(ir.Graph(src, dst, 3), x), expected)


def use_triton(width):
    import triton
    import triton.language as tl
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    @triton.jit
    def square(x, width: tl.constexpr):
        at = x + tl.arange(0, width)
        tl.store(at, tl.load(at) * tl.load(at))

    # With the target named, compiling needs no GPU.
    source = ASTSource(square, {"x": "*fp32", "width": "constexpr"}, {"width": width})
    ptx = triton.compile(source, target=GPUTarget("cuda", 80, 32)).asm["ptx"]
    assert ".entry square" in ptx and "mul" in ptx


steps = {"edgewise": [use_edgewise, use_triton], "triton": [use_triton, use_edgewise]}[sys.argv[1]]
for width in (32, 64):
    for step in steps:
        step(width)
