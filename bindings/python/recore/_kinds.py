"""One interface to NumPy, CuPy and PyTorch arrays. It never imports the last two."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from math import prod
from typing import Any, TypeAlias

import numpy as np

from . import _pytorch

Array: TypeAlias = Any
Shape: TypeAlias = tuple[int, ...]

# Elements. Work on the host goes block by block, so that it needs no large temporary array and
# Ctrl-C is handled in between.
_BLOCK = 1 << 20
_DTYPES = {name: np.dtype(name) for name in ("bool", "int8", "uint8", "int64", "float32")}


class Kind(ABC):
    """The arrays of one package on one device. There is one object for each such pair."""

    name: str
    on_device = False

    @abstractmethod
    def address(self, array: Array) -> int: ...

    @abstractmethod
    def is_dense(self, array: Array, dtype: str) -> bool:
        """Whether the library can take the array as it is."""

    @abstractmethod
    def empty(self, shape: Shape, dtype: str) -> Array: ...

    @abstractmethod
    def from_numpy(self, array: Array) -> Array: ...

    @abstractmethod
    def to_numpy(self, array: Array) -> Array: ...

    def stream(self) -> int:
        """The package's current stream, which also orders the reuse of temporary arrays."""
        return 0

    def refuse_capture(self, cause: str) -> None:
        """Comes before any work of a call that must wait. Even an allocation can end a capture."""
        if self.on_device and self._is_capturing():
            raise ValueError(f"the stream is being captured, but {cause} must wait for it")

    def category(self, array: Array) -> str:
        """NumPy's letter for the sort of number: b, i, u, f, c, ..."""
        return str(array.dtype.kind)

    def dtype_name(self, array: Array) -> str:
        return str(array.dtype.name)

    def is_writable(self, array: Array) -> bool:
        return True

    def mark_written(self, array: Array) -> None:
        """Tells the package that the library has changed the array."""
        return

    def permute(self, array: Array, axes: Sequence[int]) -> Array:
        return array.transpose(axes)

    def converted(self, array: Array, dtype: str) -> Array:
        """A dense copy. With "bool", what is not 0 becomes True."""
        result = self.empty(array.shape, dtype)
        self.copy(array, result)
        return result

    def dense(self, array: Array, dtype: str) -> Array:
        return array if self.is_dense(array, dtype) else self.converted(array, dtype)

    def is_flags(self, array: Array) -> bool:
        return any(self.is_dense(array, dtype) for dtype in ("bool", "uint8", "int8"))

    def flags(self, array: Array) -> Array:
        """Dense bytes that are 0 where the array is."""
        return array if self.is_flags(array) else self.converted(array, "bool")

    def copy(self, source: Array, target: Array) -> None:
        with self._computing():
            for block in self._blocks(target.shape):
                target[block] = source[block]

    def all_finite(self, array: Array) -> bool:
        with self._computing():
            return all(self._finite(array[block]).all() for block in self._blocks(array.shape))

    def extremes(self, array: Array) -> Iterator[tuple[float, float]]:
        """The least and the greatest value of each block. NaN counts as both."""
        for block in self._blocks(array.shape):
            with self._computing():
                part = array[block]
                pair = float(part.min()), float(part.max())
            yield pair

    def all_equal(self, first: Array, second: Array) -> bool:
        with self._computing():
            blocks = self._blocks(first.shape)
            return all(self._equal(first[block], second[block]).all() for block in blocks)

    def _is_capturing(self) -> bool:
        return False

    def _equal(self, first: Array, second: Array) -> Array:
        return first == second

    def _finite(self, array: Array) -> Array:
        return np.isfinite(array)

    def _computing(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def _blocks(self, shape: Shape) -> Iterator[tuple[Any, ...]]:
        if self.on_device or prod(shape) <= _BLOCK:
            yield (...,)
        elif rows := _BLOCK // prod(shape[1:]):
            yield from ((slice(start, start + rows),) for start in range(0, shape[0], rows))
        else:
            yield from ((row, *rest) for row in range(shape[0]) for rest in self._blocks(shape[1:]))


class _NumPy(Kind):
    name = "a NumPy array"

    def address(self, array: Array) -> int:
        return int(array.ctypes.data)

    def is_dense(self, array: Array, dtype: str) -> bool:
        flags = array.flags
        return bool(array.dtype == _DTYPES[dtype] and flags.c_contiguous and flags.aligned)

    def empty(self, shape: Shape, dtype: str) -> Array:
        return np.empty(shape, dtype)

    def from_numpy(self, array: Array) -> Array:
        return array

    def to_numpy(self, array: Array) -> Array:
        return array

    def is_writable(self, array: Array) -> bool:
        return bool(array.flags.writeable)

    def _computing(self) -> AbstractContextManager[Any]:
        # Values that a conversion loses are reported by the checks that follow it.
        return np.errstate(over="ignore", invalid="ignore")


class _CuPy(Kind):
    on_device = True

    def __init__(self, device: int) -> None:
        self.name = f"a CuPy array on GPU {device}"
        self._cupy = sys.modules["cupy"]
        self._device = device
        if self._cupy.cuda.runtime.is_hip:
            raise TypeError("this CuPy is for ROCm, but recore needs CUDA: pass the array's .get()")

    def address(self, array: Array) -> int:
        return int(array.data.ptr)

    def is_dense(self, array: Array, dtype: str) -> bool:
        return bool(array.dtype == _DTYPES[dtype] and array.flags.c_contiguous)

    def empty(self, shape: Shape, dtype: str) -> Array:
        with self._computing():
            return self._cupy.ndarray(shape, _DTYPES[dtype])

    def from_numpy(self, array: Array) -> Array:
        with self._computing():
            return self._cupy.asarray(array)

    def to_numpy(self, array: Array) -> Array:
        with self._computing():
            return array.get()

    def stream(self) -> int:
        # Before CuPy 13, get_current_stream takes no device.
        with self._computing():
            return int(self._cupy.cuda.get_current_stream().ptr)

    def _is_capturing(self) -> bool:
        with self._computing():
            return bool(self._cupy.cuda.get_current_stream().is_capturing())

    def _finite(self, array: Array) -> Array:
        return self._cupy.isfinite(array)

    def _computing(self) -> AbstractContextManager[Any]:
        device: AbstractContextManager[Any] = self._cupy.cuda.Device(self._device)
        return device


class _PyTorch(Kind):
    def __init__(self, device: Any) -> None:
        if device.type not in ("cpu", "cuda"):
            raise TypeError(f"recore takes tensors on the CPU or on CUDA, not on {device}")
        self.name = f"a PyTorch tensor on {device}"
        self.on_device = device.type == "cuda"
        self._torch = sys.modules["torch"]
        self._device = device
        if self.on_device and self._torch.version.hip:
            raise TypeError("this tensor is on ROCm, but recore needs CUDA: pass its .cpu()")

    def address(self, array: Array) -> int:
        return int(array.data_ptr())

    def is_dense(self, array: Array, dtype: str) -> bool:
        # A view may be negated by a flag, with its memory unchanged.
        plain = array.is_contiguous() and not array.is_neg()
        return bool(plain and array.dtype == getattr(self._torch, dtype))

    def empty(self, shape: Shape, dtype: str) -> Array:
        tensor = self._torch.empty(shape, dtype=getattr(self._torch, dtype), device=self._device)
        _pytorch.check_memory("the result", tensor)
        return tensor

    def from_numpy(self, array: Array) -> Array:
        return self._torch.from_numpy(array).to(self._device)

    def to_numpy(self, array: Array) -> Array:
        return array.cpu().numpy()

    def stream(self) -> int:
        if not self.on_device:
            return 0
        return int(self._torch.cuda.current_stream(self._device.index).cuda_stream)

    def category(self, array: Array) -> str:
        return "c" if array.is_complex() else "f" if array.is_floating_point() else "i"

    def dtype_name(self, array: Array) -> str:
        return str(array.dtype).removeprefix("torch.")

    def mark_written(self, array: Array) -> None:
        _pytorch.bump_version(array)

    def permute(self, array: Array, axes: Sequence[int]) -> Array:
        return array.permute(tuple(axes))

    def copy(self, source: Array, target: Array) -> None:
        # A tensor that was made in inference mode can be changed only there.
        with self._torch.inference_mode() if target.is_inference() else nullcontext():
            super().copy(source, target)

    def _is_capturing(self) -> bool:
        with self._torch.cuda.device(self._device):
            return bool(self._torch.cuda.is_current_stream_capturing())

    def _equal(self, first: Array, second: Array) -> Array:
        # PyTorch does not promote its wider unsigned types.
        return first.double() == second.double()

    def _finite(self, array: Array) -> Array:
        return array.isfinite()


NUMPY = _NumPy()
_cupy_kind = cache(_CuPy)
_pytorch_kind = cache(_PyTorch)


def is_dask(array: Array) -> bool:
    return is_instance(array, "dask.array", "Array")


def admit(name: str, array: Array) -> tuple[Kind, Array]:
    """Finds the kind of an argument, and refuses what holds no real numbers. Nothing is copied."""
    kind: Kind
    if is_instance(array, "cupy", "ndarray"):
        kind = _cupy_kind(array.data.device_id)
    elif is_instance(array, "torch", "Tensor"):
        _pytorch.check_tensor(name, array)
        kind = _pytorch_kind(array.device)
    else:
        kind, array = NUMPY, _as_numpy(name, array)
    check_category(name, kind.category(array), array.dtype)
    return kind, array


def admit_beside(kind: Kind, name: str, array: Array) -> Array:
    """Admits a further argument of a call, which must be of the same kind as the first."""
    its_kind, array = admit(name, array)
    if its_kind is not kind:
        raise TypeError(f"{name} is {its_kind.name}, but must be {kind.name}, like the image")
    return array


def check_category(name: str, category: str, dtype: object) -> None:
    if category == "c":
        raise TypeError(f"{name} is complex ({dtype}): pass its real part or its magnitude")
    if category not in "biuf":
        raise TypeError(f"{name} has dtype {dtype}, but must hold real numbers")


def wants_scan(kind: Kind, array: Array, check_finite: bool | None) -> bool:
    """By default only host arrays are scanned: on a device, the answer would have to be awaited."""
    wanted = not kind.on_device if check_finite is None else check_finite
    return bool(wanted) and kind.category(array) == "f"


def require_finite(kind: Kind, name: str, array: Array, check_finite: bool | None) -> None:
    if wants_scan(kind, array, check_finite) and not kind.all_finite(array):
        raise ValueError(f"{name} holds NaN or infinity (as {array.dtype})")


def is_instance(array: Array, package: str, class_name: str) -> bool:
    module = sys.modules.get(package)
    return module is not None and isinstance(array, getattr(module, class_name, ()))


def _as_numpy(name: str, array: Array) -> Array:
    if type(array) is np.ndarray:
        return array
    if is_dask(array):
        raise TypeError(f"{name} is a Dask array, which this job cannot split: compute it first")
    if is_instance(array, "torch.fx", "Proxy"):
        raise TypeError(f"{name} is a proxy of torch.fx: make the call a leaf with torch.fx.wrap")
    if hasattr(array, "__cuda_array_interface__"):
        raise TypeError(
            f"{name} is a GPU array of a package that recore does not know: "
            "wrap it with cupy.asarray, which does not copy"
        )
    if np.ma.is_masked(array):
        raise ValueError(f"{name} has masked values: choose theirs with {name}.filled(...)")
    return np.asarray(array)
