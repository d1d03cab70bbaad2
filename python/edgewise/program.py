"""IR text as a differentiable PyTorch function."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd import forward_ad

from edgewise import _native, ir, tuning

Argument = ir.Graph | Tensor | float | int | bool | None
Positions = tuple[int, ...]
Gpu = str | None
"""An architecture such as "sm_90", or None for the CPU."""

# With fewer edges or rows, a call is mostly overhead, which no schedule changes.
_LEAST_TUNED_BITS = 15


def cache_folder() -> Path | None:
    """Where compiled kernels are kept; an empty ``EDGEWISE_CACHE`` turns the cache off."""
    folder = os.environ.get("EDGEWISE_CACHE")
    if folder is None:
        return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "edgewise")
    return Path(folder) if folder else None


class Program:
    """The one public function of some IR text, compiled on first use and for each set of gradients.

    Calling it takes the arguments of ``edgewise.ir.Function`` and returns a tuple of tensors,
    which can be differentiated any number of times. It runs on the device of its arguments.
    ``EDGEWISE_CPU_SCHEDULE`` and ``EDGEWISE_GPU_SCHEDULE``, when it is compiled, are the schedules
    of ``ir.compile``. Without them, ``edgewise.set_autotune`` lets calls choose one.
    """

    def __init__(self, text: str, name: str = "<program>") -> None:
        self.text = text
        self.name = name
        # Empty, unless this is a derivative of the text's function.
        self._gradients: tuple[tuple[Positions, Positions], ...] = ()
        self._schedule: str | None = None
        self._tuned: dict[tuple[object, ...], Program] = {}
        self._plain: dict[Gpu, ir.Module] = {}
        self._recordings: dict[tuple[Gpu, Positions], _Recording] = {}
        self._derivatives: dict[tuple[Positions, Positions], Program] = {}

    def __call__(self, *arguments: Argument) -> tuple[Tensor, ...]:
        if forward_ad._current_level >= 0 and any(map(_has_tangent, arguments)):
            raise NotImplementedError("Edgewise has reverse-mode gradients only, got a dual tensor")
        gpu, varied = _gpu_of(arguments), _varied(arguments)
        program = self._tuned_for(gpu, varied, arguments) if tuning.is_enabled() else self
        if not varied:
            return _as_tuple(program.compile(gpu)(*arguments))
        return _Record.apply(program._recording(gpu, varied), *arguments)  # type: ignore[no-any-return]

    def compile(self, gpu: Gpu = None) -> ir.Module:
        """Compile the function without gradients now. Raises ``edgewise.ir.CompileError``."""
        if gpu not in self._plain:
            self._plain[gpu] = self._build(gpu, self._gradients, split=False)
        return self._plain[gpu]

    def remarks(self, *arguments: Argument) -> dict[str, list[str]]:
        """The compiler's decisions for this call, under "forward" and perhaps "backward"."""
        gpu, varied = _gpu_of(arguments), _varied(arguments)
        if not varied:
            return {"forward": self.compile(gpu).remarks}
        found: dict[str, list[str]] = {"forward": [], "backward": []}
        for remark in self._recording(gpu, varied).remarks:
            unmarked = remark.replace(": backward: ", ": ", 1)
            found["forward" if unmarked == remark else "backward"].append(unmarked)
        return found

    def _build(
        self, gpu: Gpu, gradients: Sequence[tuple[Positions, Positions]], split: bool
    ) -> ir.Module:
        schedule = self._schedule or _given_schedule(gpu)
        return ir.compile(
            self.text,
            name=self.name,
            gradients=gradients,
            split=split,
            cache=cache_folder(),
            gpu=gpu,
            gpu_schedule=schedule if gpu else None,
            cpu_schedule=None if gpu else schedule,
        )

    def _tuned_for(self, gpu: Gpu, varied: Positions, arguments: Sequence[Argument]) -> "Program":
        sizes = tuple([count.bit_length() for value in arguments for count in _counts(value)])
        key = gpu, varied, sizes, _native.chosen_num_threads() or torch.get_num_threads()
        if key in self._tuned:
            return self._tuned[key]
        is_small = max(sizes, default=0) < _LEAST_TUNED_BITS
        if is_small or _given_schedule(gpu) or (gpu and torch.cuda.is_current_stream_capturing()):
            return self
        # Another thread may be tuning too, so this is a copy.
        variants = {p._schedule or "": p for p in (self, *self._tuned.values())}

        def variant(schedule: str) -> Program:
            if schedule not in variants:
                program = variants[schedule] = Program(self.text, self.name)
                program._gradients, program._schedule = self._gradients, schedule
            return variants[schedule]

        with torch.no_grad():
            schedule = tuning.choose(
                repr((key, self._gradients, self.text)),
                bool(gpu),
                lambda schedule: variant(schedule)._trial(gpu, varied, arguments),
                cache_folder(),
            )
        return self._tuned.setdefault(key, variant(schedule))

    def _trial(self, gpu: Gpu, varied: Positions, arguments: Sequence[Argument]) -> tuning.Trial:
        recording = self._recording(gpu, varied) if varied else None
        forward = recording.forward if recording else self.compile(gpu)

        def trial() -> None:
            outputs = _as_tuple(forward(*arguments))
            if recording:
                # Each result stands in for its own cotangent.
                recording.backward(*arguments, *outputs, *outputs[: recording.num_results])
            if gpu:
                torch.cuda.current_stream(outputs[0].device).synchronize()

        return trial

    def _recording(self, gpu: Gpu, varied: Positions) -> "_Recording":
        if (gpu, varied) not in self._recordings:
            module = self._build(gpu, (*self._gradients, (varied, ())), split=True)
            self._recordings[gpu, varied] = _Recording.of(self, varied, module)
        return self._recordings[gpu, varied]

    def derivative(self, varied: Positions, seeded: Positions) -> "Program":
        """From the arguments and all cotangents, of which ``seeded`` count, to the gradients."""
        if (varied, seeded) not in self._derivatives:
            derivative = self._derivatives[varied, seeded] = Program(self.text, self.name)
            derivative._gradients = (*self._gradients, (varied, seeded))
        return self._derivatives[varied, seeded]


class _Recording(NamedTuple):
    """A program's forward and backward function, for one set of arguments that need gradients."""

    program: Program
    varied: Positions
    forward: ir.Function
    backward: ir.Function
    num_results: int
    # Among the arguments and the forward function's outputs, those that backward reads.
    needed: Positions
    # The results that depend on a varied argument.
    active: Positions
    remarks: list[str]

    @staticmethod
    def of(program: Program, varied: Positions, module: ir.Module) -> "_Recording":
        if len(module.functions) != 2:
            raise ValueError(f"a Program needs one public function, got {module.functions[::2]}")
        forward, backward = (module[name] for name in module.functions)
        first_cotangent = len(forward.used) + forward.num_results
        values, cotangents = backward.used[:first_cotangent], backward.used[first_cotangent:]
        return _Recording(
            program,
            varied,
            forward,
            backward,
            len(cotangents),
            _where(values),
            _where(cotangents),
            module.remarks,
        )


class _Unread(NamedTuple):
    """Stands for a tensor whose elements no derivative reads, so that it can be freed."""

    shape: torch.Size
    dtype: torch.dtype
    device: torch.device

    def placeholder(self) -> Tensor:
        return torch.zeros((), dtype=self.dtype, device=self.device).expand(self.shape)


class _Record(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, recording: _Recording, *arguments: Argument) -> tuple[Tensor, ...]:
        outputs = _as_tuple(recording.forward(*arguments))
        values = (*arguments, *outputs)
        ctx.recording = recording
        ctx.values = [
            _Unread(v.shape, v.dtype, v.device) if isinstance(v, Tensor) else v for v in values
        ]
        ctx.places = [place for place in recording.needed if isinstance(values[place], Tensor)]
        ctx.save_for_backward(*[values[place] for place in ctx.places])
        ctx.set_materialize_grads(False)
        results = outputs[: recording.num_results]
        if len(recording.active) < len(results):
            ctx.mark_non_differentiable(
                *[r for i, r in enumerate(results) if i not in recording.active]
            )
        return results

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor | None) -> tuple[Tensor | None, ...]:
        recording: _Recording = ctx.recording
        values = ctx.values.copy()
        for place, tensor in zip(ctx.places, ctx.saved_tensors, strict=True):
            values[place] = tensor
        num_arguments = len(ctx.needs_input_grad) - 1
        seeded = tuple(result for result in recording.active if cotangents[result] is not None)
        if not seeded:
            return (None,) * (num_arguments + 1)
        if seeded == recording.active and not torch.is_grad_enabled():
            gradients = _as_tuple(recording.backward(*values, *cotangents))
        else:
            # Saved values have no history, and were chosen for all results together.
            derivative = recording.program.derivative(recording.varied, seeded)
            # A recorded call takes a tensor even for a cotangent that it does not read.
            results = ctx.values[num_arguments : num_arguments + len(cotangents)]
            given = [r if c is None else c for r, c in zip(results, cotangents, strict=True)]
            arguments = (*values[:num_arguments], *given)
            gradients = derivative(
                *[v.placeholder() if isinstance(v, _Unread) else v for v in arguments]
            )
        by_position = dict(zip(recording.varied, gradients, strict=True))
        return (None, *map(by_position.get, range(num_arguments)))


def _given_schedule(gpu: Gpu) -> str | None:
    return os.environ.get("EDGEWISE_GPU_SCHEDULE" if gpu else "EDGEWISE_CPU_SCHEDULE")


def _counts(value: Argument) -> Sequence[int]:
    if isinstance(value, ir.Graph):
        return value.num_src, value.num_dst, value.num_edges
    return value.shape[:1] if isinstance(value, Tensor) else ()


def _gpu_of(arguments: Sequence[Argument]) -> Gpu:
    """The first graph or CUDA tensor decides, and the call refuses what is elsewhere."""
    for value in arguments:
        if isinstance(value, ir.Graph) or (isinstance(value, Tensor) and value.is_cuda):
            return _architecture(value.device)
    return None


@functools.cache
def _architecture(device: torch.device | str) -> Gpu:
    device = torch.device(device)
    return ir.gpu_architecture(device.index) if device.type == "cuda" else None


def _has_tangent(value: Argument) -> bool:
    return isinstance(value, Tensor) and forward_ad.unpack_dual(value).tangent is not None  # type: ignore[no-untyped-call]


def _varied(arguments: Sequence[Argument]) -> Positions:
    if not torch.is_grad_enabled():
        return ()
    return _where([isinstance(value, Tensor) and value.requires_grad for value in arguments])


def _where(flags: Sequence[bool]) -> Positions:
    return tuple([position for position, flag in enumerate(flags) if flag])


def _as_tuple(results: Tensor | tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return results if isinstance(results, tuple) else (results,)
