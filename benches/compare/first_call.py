"""A new process's first call of `TV_FGP_GPU_main`, from before it loads the library.

Copies and the start of the driver are included.
"""

import ctypes
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from figures import Figure
from old import TV_TOLERANCE, libraries
from scenes import Array, noisy_terraces
from table import Table
from timing import Absent, check_close

SIDE = 512
ITERATIONS = 300
PROCESSES = 5


def measure(old_library: Path | None, table: Table) -> None:
    pair = libraries(old_library)
    if not hasattr(ctypes.CDLL(pair[1]), "TV_FGP_GPU_main"):
        raise Absent("the old library does not export TV_FGP_GPU_main")
    image = noisy_terraces((SIDE, SIDE))
    ours, theirs = (_call_in_new_process(library, image)[1] for library in pair)
    check_close(ours, theirs, TV_TOLERANCE * float(image.max()))

    rounds = [
        [_call_in_new_process(library, image)[0] for library in pair] for _ in range(PROCESSES)
    ]
    ours, theirs = np.median(rounds, axis=0).tolist()
    ranges = [
        f"{min(times) * 1e3:.0f} to {max(times) * 1e3:.0f} ms" for times in np.transpose(rounds)
    ]
    case = f"First call, TV {SIDE}², {ITERATIONS} iterations"
    table.add(Figure("first-call", case, ours, "old library", theirs, " against ".join(ranges)))


def _call_in_new_process(library: str, image: Array) -> tuple[float, Array]:
    """The call's time and its result."""
    script = Path(__file__).with_name("one_call.py")
    with tempfile.NamedTemporaryFile() as pixels:
        image.tofile(pixels.name)
        command = [sys.executable, str(script), library, pixels.name, str(SIDE), str(ITERATIONS)]
        seconds = float(subprocess.check_output(command).split()[-1])
        return seconds, np.fromfile(pixels.name, np.float32).reshape(image.shape)
