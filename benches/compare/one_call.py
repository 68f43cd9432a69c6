"""The new process of first_call.py: denoises a file of floats in place, and prints the seconds."""

import ctypes
import sys
import time
from pathlib import Path


def main(library: str, pixels: Path, side: int, iterations: int) -> None:
    floats = ctypes.c_float * side**2
    image, result = floats.from_buffer_copy(pixels.read_bytes()), floats()
    info = (ctypes.c_float * 2)()
    settings = (ctypes.c_float(0.04), iterations, ctypes.c_float(0), 0, 0)

    start = time.perf_counter()
    status = ctypes.CDLL(library).TV_FGP_GPU_main(image, result, info, *settings, side, side, 1)
    seconds = time.perf_counter() - start

    if status != 0:
        sys.exit(f"{library} returned {status}")
    pixels.write_bytes(bytes(result))
    print(seconds)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]))
