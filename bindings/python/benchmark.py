"""What the package costs on CuPy arrays: a small call, and a batch against one large image."""

import time
from collections.abc import Callable

import cupy
import numpy as np

import recore

ITERATIONS = 100


def seconds(call: Callable[[], object], calls: int) -> float:
    """For one of many calls back to back, until the GPU has finished them. The best of seven."""
    times = []
    for _ in range(7):
        start = time.perf_counter()
        for _ in range(calls):
            call()
        cupy.cuda.Device().synchronize()
        times.append(time.perf_counter() - start)
    return min(times) / calls


def rate(images: cupy.ndarray) -> float:
    """In G pixel-iterations a second."""
    taken = seconds(
        lambda: recore.tv_denoise(images, 0.1, max_num_iter=ITERATIONS, batch_axis=0), 2
    )
    return float(images.size * ITERATIONS / taken / 1e9)


def main() -> None:
    pixels = np.random.default_rng(0).random((128, 128), dtype=np.float32)
    small = cupy.asarray(pixels)
    expected = recore.tv_denoise(pixels, 0.1, max_num_iter=5, backend="cpu")
    result = recore.tv_denoise(small, 0.1, max_num_iter=5).get()
    np.testing.assert_allclose(result, expected, atol=2e-5, equal_nan=False)

    call = seconds(lambda: recore.tv_denoise(small, 0.1, max_num_iter=5), 200)
    print(f"tv_denoise, 128² x 5: {call * 1e6:.1f} µs a call (goal: under 60)")
    large, batch = rate(cupy.tile(small, (1, 32, 32))), rate(cupy.tile(small, (256, 4, 4)))
    print(f"tv_denoise, 4096² x {ITERATIONS}: {large:.0f} G pixel-iterations/s")
    print(f"tv_denoise, 256 slices of 512²: {batch / large:.0%} of that rate (goal: 80%)")


if __name__ == "__main__":
    main()
