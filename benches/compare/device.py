"""Data on the device, with no copies, against the hardware's limits.

TV does several iterations a pass, so its limit is arithmetic: 18 FP32 instructions for each pixel
and iteration in 2D and 26 in 3D, on 128 lanes a multiprocessor at the top clock. The other jobs'
limit is to move their arrays once (SRAD: once an iteration) at the speed of a plain copy.
"""

import ctypes
import math
from collections.abc import Sequence
from functools import partial

import numpy as np

import recore
from figures import Figure, rounded
from recore._abi import library
from scenes import Array, Shape, collage, noisy_terraces, size_of, sparse_grid
from table import Table
from timing import Call, WrongResult, check_close, median_seconds, require, require_gpu

TV_CASES = [((4096, 4096), 300), ((512, 512, 512), 100)]
TV_BATCH = (256, 512, 512), 300
TV_WEIGHT = 0.04
SRAD_CASE = (8192, 8192), 100
BLEND_CASE = (2160, 3840), (1500, 2000)
SUM_LOG2 = 28
BOX_SIDE = 1024
COPY_BYTES = 2**30

INSTRUCTIONS = {2: 18, 3: 26}
LANES = 128
# Values of cudaDeviceAttr.
CLOCK_KHZ, MULTIPROCESSORS = 13, 16


def measure(table: Table) -> None:
    require_gpu()
    bench = Bench(table)
    for shape, iterations in TV_CASES:
        with table.attempt(f"TV {size_of(shape)}"):
            bench.tv(shape, iterations)
    for case in (bench.tv_batch, bench.srad, bench.blend, bench.sum, bench.box_count):
        with table.attempt(case.__name__):
            case()


class Bench:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._cupy = cupy = require("cupy")
        clock, count = (
            cupy.cuda.runtime.deviceGetAttribute(it, 0) for it in (CLOCK_KHZ, MULTIPROCESSORS)
        )
        self._instructions_per_second = count * LANES * clock * 1e3
        source, target = cupy.ones((2, COPY_BYTES), "uint8")
        copy = partial(target.data.copy_from_device_async, source.data, COPY_BYTES)
        self._bytes_per_second = 2 * COPY_BYTES / self._times([copy], repeat=10)[0]
        table.notes.append(
            f"The GPU has {count} multiprocessors at {clock / 1e3:.0f} MHz. "
            f"A copy reads and writes {self._bytes_per_second / 1e9:.0f} GB/s."
        )

    def tv(self, shape: Shape, iterations: int) -> None:
        image = self._cupy.asarray(noisy_terraces(shape))
        result = self._cupy.empty_like(image)
        # Rows that are one shorter, from an allocation's second float on.
        odd_shape = (*shape[:-1], shape[-1] - 1)
        odd_image, odd_result = (
            array.reshape(-1)[1 : 1 + math.prod(odd_shape)].reshape(odd_shape)
            for array in (self._cupy.empty_like(image), result)
        )
        odd_image[...] = image[..., :-1]
        variants = {
            size_of(shape): (image, result, 0.0),
            f"{size_of(odd_shape)}, unaligned": (odd_image, odd_result, 0.0),
            f"{size_of(shape)}, stop rule never met": (image, result, 1e-12),
        }
        calls = []
        for source, target, tol in variants.values():
            call = partial(
                recore.tv_denoise, source, TV_WEIGHT, max_num_iter=iterations, tol=tol, out=target
            )
            target.fill(np.nan)
            if call(return_info=True)[1].num_iter != iterations:
                raise WrongResult("the run stopped early")
            _check_tv(source, target, iterations)
            calls.append(call)
        for (name, (source, *_)), seconds in zip(variants.items(), self._times(calls), strict=True):
            self._add_tv(f"TV {name}", seconds, source.size, source.ndim, iterations)

    def tv_batch(self) -> None:
        shape, iterations = TV_BATCH
        images = self._cupy.asarray(noisy_terraces(shape))
        results = self._cupy.empty_like(images)
        call = partial(
            recore.tv_denoise, images, TV_WEIGHT, max_num_iter=iterations, batch_axis=0, out=results
        )
        call()
        for index in (0, -1):
            _check_tv(images[index], results[index], iterations)
        name = f"TV, {shape[0]} images of {size_of(shape[1:])}"
        self._add_tv(name, self._times([call])[0], images.size, 2, iterations)

    def srad(self) -> None:
        shape, iterations = SRAD_CASE
        image = np.exp(noisy_terraces(shape))
        call = partial(
            recore.srad,
            self._cupy.asarray(image),
            iterations,
            roi=np.s_[:, :],
            out=self._cupy.empty(shape, "float32"),
        )
        wanted = recore.srad(image, iterations, roi=np.s_[:, :], backend="cpu")
        check_close(call().get(), wanted, 4e-5 * float(wanted.max()))
        seconds = self._times([call])[0]
        rate = f"{rounded(image.size * iterations / seconds / 1e9)} G pixel-iterations/s, "
        name = f"SRAD {size_of(shape)}, {iterations} iterations"
        self._add_streaming(name, seconds, 2 * image.nbytes * iterations, rate)

    def blend(self) -> None:
        picture, region = BLEND_CASE
        scene = collage(picture, region)
        source, dest, mask = map(self._cupy.asarray, (scene.source, scene.dest, scene.mask))
        result = self._cupy.empty_like(dest)
        call = partial(recore.poisson_blend, source, dest, mask, offset=scene.offset, out=result)
        check_close(call().get(), scene.answer, 1)
        name = f"Converged blend {size_of(picture)}, region {size_of(region)}"
        moved = sum(array.nbytes for array in (source, dest, mask, result))
        self._add_streaming(name, self._times([call], repeat=3)[0], moved)

    def sum(self) -> None:
        count, tile = 2**SUM_LOG2, 256
        values = self._cupy.random.random(count, "float32")
        total, buffer = self._cupy.zeros(1, "float32"), self._cupy.empty(count // tile, "float32")
        pointers = (ctypes.c_void_p(array.data.ptr) for array in (values, total, buffer))
        call = partial(library.cuda_c_getSum, *pointers, tile, count)
        call()
        exact = float(values.sum(dtype="float64"))
        check_close(total.get(), exact, 1e-6 * exact)
        seconds = self._times([call], repeat=10)[0]
        self._add_streaming(f"Sum of 2^{SUM_LOG2} floats", seconds, values.nbytes)

    def box_count(self) -> None:
        grid = sparse_grid(BOX_SIDE)
        on_device, want = self._cupy.asarray(grid), recore.box_count(grid, backend="cpu").counts
        # Through the C API, since the Python package would send the counts back to the device.
        counts, shape = np.zeros_like(want), (ctypes.c_int64 * grid.ndim)(*grid.shape)
        arguments = on_device.data.ptr, shape, grid.ndim, counts.ctypes.data, len(counts), None
        call = partial(library.recore_box_count, *arguments)
        call()
        check_close(counts, want, 0)
        seconds = self._times([call], repeat=10)[0]
        self._add_streaming(f"Box counting {BOX_SIDE}³", seconds, grid.nbytes)

    def _times(self, calls: Sequence[Call], repeat: int = 1) -> list[float]:
        wait = self._cupy.cuda.runtime.deviceSynchronize
        return median_seconds(calls, rounds=3, wait=wait, repeat=repeat, warm_ups=calls)

    def _add_tv(self, name: str, seconds: float, pixels: int, axes: int, iterations: int) -> None:
        rate = pixels * iterations / seconds
        share = rate * INSTRUCTIONS[axes] / self._instructions_per_second
        unit = "voxel" if axes == 3 else "pixel"
        remark = f"{rounded(rate / 1e9)} G {unit}-iterations/s, {share:.0%} of the FP32 limit"
        self._table.add(
            Figure("device", f"{name}, {iterations} iterations", seconds, remark=remark)
        )

    def _add_streaming(self, name: str, seconds: float, moved: int, rate: str = "") -> None:
        speed = moved / seconds
        remark = (
            f"{rate}{rounded(speed / 1e9)} GB/s, {speed / self._bytes_per_second:.1%} of a copy"
        )
        self._table.add(Figure("device", name, seconds, remark=remark))


def _check_tv(image: Array, result: Array, iterations: int) -> None:
    """Redoes two corners on the CPU. A cut's effect spreads by one pixel an iteration."""
    side = 32
    for crop, corner in (
        (np.s_[: side + iterations], np.s_[:side]),
        (np.s_[-side - iterations :], np.s_[-side:]),
    ):
        piece = image[(crop,) * image.ndim].get()
        wanted = recore.tv_denoise(piece, TV_WEIGHT, max_num_iter=iterations, backend="cpu")
        corners = (corner,) * image.ndim
        check_close(result[corners].get(), wanted[corners], 4e-5 * float(piece.max()))
