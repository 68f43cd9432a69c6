"""Whole calls through the original entry points, of recore and of the old library.

Data is in pageable host memory and copies are included, unless the case says "on the device".
"""

import ctypes
import os
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from unittest import mock

import numpy as np

import recore
from figures import Figure
from recore._abi import PATH as RECORE_PATH
from scenes import Array, Shape, noisy_terraces, size_of, sparse_grid
from table import Table
from timing import (
    Absent,
    Call,
    WrongResult,
    check_close,
    median_seconds,
    no_wait,
    require,
    require_gpu,
)

TV_CASES = [((512, 512), 300), ((4096, 4096), 300), ((512, 512, 512), 100)]
TV_MEMORY_MIB = 2048
SRAD_SIDE = 8192
SUM_LOG2 = 28
BOX_LOG2 = 10
# Each library may be 2e-5 of the largest value from the exact result.
TV_TOLERANCE = 4e-5

EntryPoint = Callable[..., int]


def libraries(old_library: Path | None) -> tuple[str, str]:
    """The paths of recore and of the old library."""
    if old_library is None:
        raise Absent("no old library was given with --old")
    require_gpu()
    return RECORE_PATH, str(old_library.resolve())


def measure(old_library: Path | None, table: Table) -> None:
    duel = Duel(table, libraries(old_library))
    cases: dict[str, Callable[[str], None]] = {}
    for shape, iterations in TV_CASES:
        name = f"TV {size_of(shape)}, {iterations} iterations"
        cases[name] = partial(duel.tv, shape, iterations)
    cases[f"{name}, recore in {TV_MEMORY_MIB / 1024:g} GiB"] = partial(
        duel.tv_streamed, *TV_CASES[-1]
    )
    cases["Blend 500x333, region 200x150"] = duel.blend
    cases[f"SRAD step {SRAD_SIDE}², on the device"] = duel.srad_step
    cases[f"Sum of 2^{SUM_LOG2} floats, on the device"] = duel.sum
    cases[f"Box counting {2**BOX_LOG2}³"] = duel.box_count
    for name, case in cases.items():
        with table.attempt(name):
            case(name)


class Duel:
    """The cases. Each pair in them has recore's item first, and then the old library's."""

    def __init__(self, table: Table, paths: tuple[str, str]) -> None:
        self._table = table
        self._libraries = [ctypes.CDLL(path) for path in paths]
        self._image = cache(noisy_terraces)

    def tv(self, shape: Shape, iterations: int, name: str) -> None:
        pair = self._entry_points("TV_FGP_GPU_main")
        image = self._image(shape)
        results, info = np.full((2, *shape), np.nan, np.float32), np.zeros(2, np.float32)
        settings = (ctypes.c_float(0.04), iterations, ctypes.c_float(0), 0, 0)
        sides = (*reversed(shape), 1)[:3]
        calls = [
            _bind(fgp, image, result, info, *settings, *sides)
            for fgp, result in zip(pair, results, strict=True)
        ]
        check = partial(check_close, results[0], results[1], TV_TOLERANCE * float(image.max()))
        self._race(name, calls, check, rounds=3 if image.ndim == 3 else 7)

    def tv_streamed(self, shape: Shape, iterations: int, name: str) -> None:
        recore.release_memory()
        with mock.patch.dict(os.environ, RECORE_DEVICE_MEMORY_MIB=str(TV_MEMORY_MIB)):
            self.tv(shape, iterations, name)

    def blend(self, name: str) -> None:
        pair = self._entry_points("_Z10your_blendPK6uchar4mmS1_PS_")
        random = np.random.default_rng(4)
        dest = random.integers(0, 256, (333, 500, 4), np.uint8)
        source = np.full_like(dest, 255)
        source[90:240, 150:350] = random.integers(0, 255, (150, 200, 4), np.uint8)
        rows, columns = map(ctypes.c_size_t, dest.shape[:2])
        results = np.zeros_like(dest), np.ones_like(dest)
        calls = [
            _bind(blend, source, rows, columns, dest, result)
            for blend, result in zip(pair, results, strict=True)
        ]
        self._race(name, calls, partial(check_close, *results, 0), rounds=15)

    def srad_step(self, name: str) -> None:
        pairs = self._entry_points("srad_cuda_1"), self._entry_points("srad_cuda_2")
        cupy = require("cupy")
        start = 1 + cupy.random.random((SRAD_SIDE, SRAD_SIDE), "float32")
        images = start, start.copy()
        *differences, coefficients = (cupy.empty_like(start) for _ in range(5))
        time_step, speckle = ctypes.c_float(0.5), ctypes.c_float(0.04)

        def step(index: int) -> None:
            arrays = (*differences, images[index], coefficients, SRAD_SIDE, SRAD_SIDE)
            _bind(pairs[0][index], *arrays, speckle, 16)()
            _bind(pairs[1][index], *arrays, time_step, speckle, 16)()

        def check() -> None:
            # The original is wrong at two edges and in every 32nd column.
            agreeing = float((abs(images[0] - images[1]) < 1e-4).mean())
            if agreeing < 0.9:
                raise WrongResult(f"only {agreeing:.0%} of the pixels agree")

        calls = [partial(step, 0), partial(step, 1)]
        self._race(name, calls, check, rounds=7, wait=cupy.cuda.runtime.deviceSynchronize, repeat=5)

    def sum(self, name: str) -> None:
        pair = self._entry_points("cuda_c_getSum")
        cupy = require("cupy")
        count, tile = 2**SUM_LOG2, 256
        values = cupy.random.random(count, "float32")
        sums, buffer = cupy.zeros((2, 1), "float32"), cupy.empty(count // tile, "float32")
        exact = float(values.sum(dtype="float64"))
        calls = [
            _bind(get_sum, values, total, buffer, tile, count)
            for get_sum, total in zip(pair, sums, strict=True)
        ]
        check = partial(check_close, sums, exact, 1e-5 * exact)
        self._race(name, calls, check, rounds=7, wait=cupy.cuda.runtime.deviceSynchronize, repeat=5)

    def box_count(self, name: str) -> None:
        pair = self._entry_points("_Z8CudaBC3DPKhxhjiPj")
        side, levels = 2**BOX_LOG2, BOX_LOG2 - 1
        grid = sparse_grid(side)
        results = np.zeros(levels, np.uint32), np.ones(levels, np.uint32)
        calls = [
            _bind(count, grid, ctypes.c_longlong(side), BOX_LOG2, 128, levels, result)
            for count, result in zip(pair, results, strict=True)
        ]
        self._race(name, calls, partial(check_close, *results, 0), rounds=7)

    def _entry_points(self, symbol: str) -> list[EntryPoint]:
        if not hasattr(self._libraries[1], symbol):
            raise Absent(f"the old library does not export {symbol}")
        return [library[symbol] for library in self._libraries]

    def _race(
        self,
        name: str,
        calls: Sequence[Call],
        check: Call,
        *,
        rounds: int,
        wait: Call = no_wait,
        repeat: int = 1,
    ) -> None:
        for call in calls:
            call()
        wait()
        check()
        ours, theirs = median_seconds(calls, rounds=rounds, wait=wait, repeat=repeat)
        remark = f"{recore.last_backend()} back end"
        self._table.add(Figure("old", name, ours, "old library", theirs, remark))


def _bind(function: EntryPoint, *arguments: Array) -> Call:
    """A call that passes arrays by address. The caller keeps them alive."""

    def converted(argument: Array) -> object:
        if isinstance(argument, np.ndarray):
            return ctypes.c_void_p(argument.ctypes.data)
        if hasattr(argument, "__cuda_array_interface__"):
            return ctypes.c_void_p(argument.__cuda_array_interface__["data"][0])
        return argument

    return partial(function, *map(converted, arguments))
