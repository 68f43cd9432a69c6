"""What recore must know of arrays in files: Zarr arrays, HDF5 datasets and memory maps."""

import mmap
import os
from enum import Enum, auto
from typing import Any

import numpy as np

from ._kinds import Array, Shape, is_instance


class Sharing(Enum):
    """How the storage of two arrays of one shape is related."""

    NONE = auto()
    SAME = auto()
    OVERLAP = auto()


def is_stored(array: Array) -> bool:
    """Whether it is a Zarr array or an HDF5 dataset, which NumPy would load whole."""
    return _is_zarr(array) or _is_hdf5(array)


def is_xarray(array: Array) -> bool:
    return is_instance(array, "xarray", "DataArray")


def is_mapped(array: Array) -> bool:
    return _whole_map(array) is not None


def is_in_memory(array: Array) -> bool:
    return isinstance(array, np.ndarray) and not is_mapped(array)


def is_writable(array: Array) -> bool:
    return not array.read_only if _is_zarr(array) else bool(array.file.mode != "r")


def chunk_shape(array: Array) -> Shape:
    """The block that is stored as one piece."""
    if isinstance(array, np.ndarray):
        return (1,) * array.ndim
    if is_xarray(array):
        if array.chunks:
            return tuple(max(sides) for sides in array.chunks)
        in_file = array.encoding.get("preferred_chunks", {})
        return tuple(int(np.max(in_file.get(name, 1))) for name in array.dims)
    return tuple(getattr(array, "shards", None) or array.chunks or (1,) * array.ndim)


def sharing(first: Array, second: Array) -> Sharing:
    """Two handles on one file count as the same storage."""
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return _sharing_of_bytes(first, second)
    if _is_zarr(first) and _is_zarr(second):
        same = _zarr_location(first) == _zarr_location(second)
    else:
        same = _is_hdf5(first) and _is_hdf5(second) and first == second
    return Sharing.SAME if same else Sharing.NONE


def _is_zarr(array: Array) -> bool:
    return is_instance(array, "zarr", "Array")


def _is_hdf5(array: Array) -> bool:
    return is_instance(array, "h5py", "Dataset")


def _zarr_location(array: Array) -> object:
    store = array.store
    # A store in a file system has a root in Zarr 3, and a path in Zarr 2.
    for root in getattr(store, "root", None), getattr(store, "path", None):
        if isinstance(root, str | os.PathLike):
            return os.path.realpath(os.path.join(root, array.path))
    return str(array.store_path) if hasattr(array, "store_path") else (id(store), array.path)


def _whole_map(array: Array) -> Any:
    """The numpy.memmap of which `array` is a view, if there is one."""
    while isinstance(array, np.ndarray):
        if isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap):
            return array
        array = array.base
    return None


def _sharing_of_bytes(first: Array, second: Array) -> Sharing:
    arrays = first, second
    starts = [array.ctypes.data for array in arrays]
    maps = [_whole_map(array) for array in arrays]
    if all(whole is not None for whole in maps) and _is_one_file(*(it.filename for it in maps)):
        # Positions in the file, in place of addresses.
        starts = [at - it.ctypes.data + it.offset for at, it in zip(starts, maps, strict=True)]
    if (starts[0], first.strides, first.itemsize) == (starts[1], second.strides, second.itemsize):
        return Sharing.SAME
    lows, highs = zip(*map(_bounds, arrays, starts), strict=True)
    return Sharing.OVERLAP if max(lows) < min(highs) else Sharing.NONE


def _is_one_file(first: str | None, second: str | None) -> bool:
    """Files that have no name, or have lost theirs, go by the name that they had."""
    if first is None or second is None:
        return first is second
    try:
        return os.path.samefile(first, second)
    except OSError:
        return first == second


def _bounds(array: Array, start: int) -> tuple[int, int]:
    reaches = [(side - 1) * step for side, step in zip(array.shape, array.strides, strict=True)]
    low = start + sum(reach for reach in reaches if reach < 0)
    return low, low + sum(map(abs, reaches)) + array.itemsize
