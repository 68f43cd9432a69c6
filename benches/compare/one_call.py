"""The new process of first_call.py, which denoises a file of floats in place.

It prints the seconds of the call alone, and with the start of the driver and the library's load.
"""

import ctypes
import sys
import time
from pathlib import Path


def make_context() -> None:
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    if (
        driver.cuInit(0)
        or driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        or driver.cuCtxSetCurrent(context)
    ):
        sys.exit("the driver makes no context")


def main(library: str, pixels: Path, side: int, iterations: int) -> None:
    floats = ctypes.c_float * side**2
    image, result = floats.from_buffer_copy(pixels.read_bytes()), floats()
    info = (ctypes.c_float * 2)()
    settings = (ctypes.c_float(0.04), iterations, ctypes.c_float(0), 0, 0)

    start = time.perf_counter()
    make_context()
    denoise = ctypes.CDLL(library).TV_FGP_GPU_main
    ready = time.perf_counter()
    status = denoise(image, result, info, *settings, side, side, 1)
    end = time.perf_counter()

    if status != 0:
        sys.exit(f"{library} returned {status}")
    pixels.write_bytes(bytes(result))
    print(end - ready, end - start)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]))
