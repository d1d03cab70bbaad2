"""PyTorch's CPU kernels in the place of its CUDA kernels, with the rules that those follow.

An op refuses tensors on different devices. It synchronises where the CUDA kernel does, which
`torch.cuda.set_sync_debug_mode` then reports. During a capture it is recorded for the replays,
but also runs at once.
"""

import ctypes
import functools
import re
import warnings

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten

# These launch nothing, and neither do views.
_OWN = {"empty", "empty_strided", "resize_", "set_", "is_set_to", "record_stream", "is_pinned"}
_INDEXING = {"index", "_index_put_impl_"}
_WAITING_TAGS = {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}

_library = torch.library.Library("aten", "IMPL")
_recorded = []


class DeviceAssertion(BaseException):
    """An index was out of range. No program recovers from that on a GPU."""


@functools.cache
def _host_view():
    view = ctypes.CDLL(None).ew_emulator_host_view
    view.argtypes, view.restype = [ctypes.c_uint64, ctypes.c_int64], ctypes.c_void_p
    return view


def _on_host(tensor):
    """A CPU tensor that shares the elements, unless they are sparse."""
    if not tensor.is_cuda:
        return tensor
    if tensor.layout != torch.strided:
        return tensor.cpu()
    storage = tensor.untyped_storage()
    # What Edgewise's runtime has allocated, such as a store's values, has an address of its own.
    address = _host_view()(storage.data_ptr(), storage.nbytes()) or storage.data_ptr()
    shared = torch._C._construct_storage_from_data_pointer(
        address, torch.device("cpu"), storage.nbytes()
    )
    blank = torch.empty(0, dtype=tensor.dtype, device="cpu")
    return blank.set_(shared, tensor.storage_offset(), tensor.shape, tensor.stride())


def _on_device(tensor, device):
    if tensor.layout != torch.strided:
        return tensor.to(device)
    copy = torch.empty_like(tensor, device=device)
    _on_host(copy).copy_(tensor)
    return copy


def _record(compute, results):
    """Each replay of the CUDA graph that is being captured writes `compute()` to the results."""
    if not torch.cuda.is_current_stream_capturing():
        return
    targets = [_on_host(result) for result in tree_leaves(results)]

    @ctypes.CFUNCTYPE(None, ctypes.c_void_p)
    def replay(_):
        for target, value in zip(targets, tree_leaves(compute()), strict=True):
            target.copy_(value)

    _recorded.append(replay)
    stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
    assert ctypes.CDLL(None).cudaLaunchHostFunc(stream, replay, None) == 0


def _copy(target, source, non_blocking=False):
    if target.is_cuda != source.is_cuda and not non_blocking and target.numel():
        torch.cuda.current_stream().synchronize()
    elements = _on_host(source)
    _on_host(target).copy_(elements)
    _record(lambda: elements, target)
    return target


def _common_device(name, arguments, keywords):
    exempt = arguments[1] if name in _INDEXING else ()
    devices = {
        value.device
        for value in tree_leaves((arguments, keywords))
        if isinstance(value, Tensor)
        and (value.is_cuda or (value.dim() and not any(value is index for index in exempt)))
    }
    if len(devices) > 1:
        found = sorted(map(str, devices))
        raise RuntimeError(f"Expected all tensors to be on the same device, got {found} in {name}")
    return devices.pop() if devices else keywords["device"]


def _waits(op, name, arguments, keywords):
    if name in _INDEXING:
        indices = [index for index in arguments[1] if index is not None]
        return any(index.is_cpu or index.dtype == torch.bool for index in indices)
    if name == "repeat_interleave":
        return keywords.get("output_size") is None
    return name == "isin" or not _WAITING_TAGS.isdisjoint(op.tags)


def _run(op, name, *arguments, **keywords):
    device = _common_device(name, arguments, keywords)
    if _waits(op, name, arguments, keywords):
        torch.cuda.current_stream(device).synchronize()
    originals = {}

    def lend(tensor):
        lent = _on_host(tensor)
        # An empty `out` may have to grow, which shared memory cannot.
        lent = lent if tensor.numel() else lent.clone()
        originals[id(lent)] = tensor
        return lent

    def give_back(result):
        original = originals.get(id(result))
        if original is None:
            return _on_device(result, device)
        if original.shape != result.shape:
            _on_host(original.resize_(result.shape)).copy_(result)
        return original

    arguments, keywords = tree_map_only(Tensor, lend, (arguments, keywords))
    keywords = tree_map_only(torch.device, lambda _: torch.device("cpu"), keywords)
    keywords.pop("generator", None)
    if any(
        given.type == torch.TensorType.get() and not isinstance(value, Tensor)
        for given, value in zip(op._schema.arguments, arguments, strict=False)
    ):
        op = op.overloadpacket  # A number that had been wrapped in a tensor needs another overload.
    try:
        results = op(*arguments, **keywords)
    except (IndexError, RuntimeError) as error:
        if re.search("index.* out of (bounds|range)", str(error)):
            raise DeviceAssertion(f"{name}: {error}") from None
        raise
    results = tree_map_only(Tensor, give_back, results)
    _record(lambda: op(*arguments, **keywords), results)
    return results


def _gru_cell(from_input, from_state, state, input_bias=None, state_bias=None):
    if input_bias is not None:
        from_input, from_state = from_input + input_bias, from_state + state_bias
    x, h = from_input.chunk(3, 1), from_state.chunk(3, 1)
    candidate = torch.tanh(x[2] + torch.sigmoid(x[0] + h[0]) * h[2])
    return torch.lerp(candidate, state, torch.sigmoid(x[1] + h[1])), state.new_empty(0)


def _lstm_cell(from_input, from_state, cell, input_bias=None, state_bias=None):
    gates = from_input + from_state + (0 if input_bias is None else input_bias + state_bias)
    write, keep, candidate, read = gates.chunk(4, 1)
    cell = keep.sigmoid() * cell + write.sigmoid() * candidate.tanh()
    return read.sigmoid() * cell.tanh(), cell, cell.new_empty(0)


def install():
    torch.backends.cudnn.enabled = False
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Warning only once for all operators")
        for qualified in torch._C._dispatch_get_registrations_for_dispatch_key("CUDA"):
            namespace, _, full_name = qualified.partition("::")
            name, _, overload = full_name.partition(".")
            if namespace != "aten" or name in _OWN:
                continue
            op = getattr(getattr(aten, name), overload or "default")
            if not op.is_view:
                _library.impl(op, functools.partial(_run, op, name), "CUDA")
        _library.impl("copy_", _copy, "CUDA")
        for name in ("mm", "addmm"):
            op = getattr(aten, name).default
            _library.impl(op, functools.partial(_run, op, name), "SparseCsrCUDA")
        # These two have no CPU kernel.
        _library.impl("_thnn_fused_gru_cell", _gru_cell, "AutogradCUDA")
        _library.impl("_thnn_fused_lstm_cell", _lstm_cell, "AutogradCUDA")
