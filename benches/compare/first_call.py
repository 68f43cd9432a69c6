"""A new process's first call of `TV_FGP_GPU_main`, copies included."""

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
    cases = f"First call, TV {SIDE}², {ITERATIONS} iterations", "The same with the driver's start"
    for case, seconds in zip(cases, np.transpose(rounds), strict=True):
        ours, theirs = np.median(seconds, axis=1).tolist()
        ranges = (f"{min(times) * 1e3:.1f} to {max(times) * 1e3:.1f} ms" for times in seconds)
        table.add(Figure("first-call", case, ours, "old library", theirs, " against ".join(ranges)))


def _call_in_new_process(library: str, image: Array) -> tuple[list[float], Array]:
    """The call's two times, and its result."""
    script = Path(__file__).with_name("one_call.py")
    with tempfile.NamedTemporaryFile() as pixels:
        image.tofile(pixels.name)
        command = [sys.executable, str(script), library, pixels.name, str(SIDE), str(ITERATIONS)]
        seconds = [float(word) for word in subprocess.check_output(command).split()[-2:]]
        return seconds, np.fromfile(pixels.name, np.float32).reshape(image.shape)
