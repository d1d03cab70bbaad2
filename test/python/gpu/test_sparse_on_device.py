"""The runtime's sparse tensors on a GPU, through the extension, against plain PyTorch."""

import device
import pytest
import torch
from random_sparse import (
    DTYPES,
    INDEX_DTYPES,
    PAIRS,
    SPARSE_FORMATS,
    Format,
    assert_equal,
    random_case,
)

from edgewise import _native

COO, CSR, CSC = (Format(layout, 2, 2) for layout in ("coo", "csr", "csc"))


def on_device(case, with_values=True):
    arrays = *case.arrays(), case.values if with_values else None
    moved = [device.to_device(a) if torch.is_tensor(a) else a for a in arrays]
    return case.format.layout, case.shape, *moved


def converted(tensor, target, **options):
    sparse_rank = target.sparse_dim if target.layout == "coo" else 0
    shape, *arrays = _native.sparse_convert(
        tensor, target.layout, sparse_rank=sparse_rank, **options
    )
    found = [a if a is None or isinstance(a, tuple) else device.to_host(a) for a in arrays]
    return tuple(shape), *found


def described(case):
    return case.shape, *case.arrays(), case.values


def types_for(seed):
    return DTYPES[seed % len(DTYPES)], INDEX_DTYPES[seed // len(DTYPES) % 2]


@pytest.mark.parametrize(("source", "target"), PAIRS, ids=str)
def test_every_pair_of_formats_converts_and_masks(source, target):
    first = 2 * PAIRS.index((source, target))
    for seed in first, first + 1:
        case = random_case(seed, source, *types_for(seed))
        tensor = on_device(case)
        assert_equal(converted(tensor, target), described(case.converted(target)))
        if target.sparse_dim:
            pattern = random_case(seed + 1, target, *types_for(seed + 5), case.shape)
            values = _native.sparse_mask(tensor, on_device(pattern, with_values=False))
            assert_equal(device.to_host(values), case.dense()[tuple(pattern.coordinates)])


@pytest.mark.parametrize("format", SPARSE_FORMATS, ids=str)
def test_checking_and_transposing(format):
    axes = tuple(range(format.rank))[::-1]
    for seed in range(3):
        case = random_case(seed, format, *types_for(seed + 9), (3, 4, 2, 2)[: format.rank], 4**seed)
        tensor, merged = on_device(case), case.converted(format)
        assert _native.sparse_check(tensor) == torch.equal(case.coordinates, merged.coordinates)
        transposed = case.converted(format, axes)
        assert_equal(converted(tensor, format, axes=axes), described(transposed))
        values = _native.sparse_mask(on_device(transposed), tensor, axes)
        assert_equal(device.to_host(values), case.dense()[tuple(case.coordinates)])


@pytest.mark.parametrize("target", [COO, CSR, CSC], ids=str)
def test_many_blocks_give_the_cpus_bits(target):
    count = 5000 if device.IS_EMULATED else 500_000
    case = random_case(0, COO, torch.float32, torch.int32, (300, 700), count)
    case = case._replace(values=torch.randn(count))
    shape, *arrays = _native.sparse_convert(("coo", *described(case)), target.layout)
    found = converted(on_device(case), target)
    assert_equal(found, (tuple(shape), *arrays))
    torch.testing.assert_close(found[-1], case.converted(target).values, rtol=1e-4, atol=1e-2)


def test_sorting_four_huge_axes():
    indices = torch.tensor([0, 5, 10**6 - 1])[torch.randint(3, (4, 200))]
    tensor = "coo", (10**6,) * 4, None, *map(device.to_device, (indices, torch.arange(200)))
    assert _native.sparse_infer_shape(tensor) == [10**6] * 4
    _, _, found, order = converted(tensor, Format("coo", 4, 4), keep_duplicates=True, index_bits=32)
    expected = sorted(range(200), key=lambda entry: indices[:, entry].tolist())
    assert_equal((found, order), (indices[:, expected].int(), torch.tensor(expected)))


def csr(offsets, columns, shape=()):
    arrays = torch.tensor(offsets), torch.tensor(columns), torch.ones(len(columns))
    return "csr", shape, *map(device.to_device, arrays)


def test_shapes_come_from_the_offsets():
    assert _native.sparse_infer_shape(csr([0, 2, 3, 5], [1, 3, 2, 0, 1])) == [3, 4]
    assert _native.sparse_infer_shape(csr([0, 2, 2, 0, 1, 1, 0, 0, 0], [0, 1, 1])) == [3, 2, 2]


@pytest.mark.parametrize(
    ("arrays", "error", "message"),
    [
        (([0, 2], [-1, -1], (1, 2)), ValueError, "-1"),
        (([0, 1], [0], (2, 10)), ValueError, "3"),
        (([0, 1], [7], (1, 7)), ValueError, "7"),
        (([0, 9, 1], [0], (2, 1)), ValueError, "9"),
        (([0, 1], [0.0], (9,)), TypeError, "float32"),
    ],
)
def test_malformed_tensors_are_refused(arrays, error, message):
    for attempt in _native.sparse_check, lambda tensor: converted(tensor, COO):
        with pytest.raises(error, match=message):
            attempt(csr(*arrays))


def test_arrays_on_two_devices_are_refused():
    *pattern, values = csr([0, 1], [0], (1, 1))
    with pytest.raises(ValueError, match="device"):
        _native.sparse_check((*pattern, device.to_host(values)))
