"""TV on host volumes, with less GPU memory than a run in one piece takes. Copies are included."""

from functools import partial

import numpy as np

import recore
from figures import Figure
from scenes import Shape, noisy_terraces, size_of
from table import Table
from timing import WrongResult, median_seconds, require_gpu

ITERATIONS = 100
# The shape, the tolerance, and the GPU memory in GiB.
CASES = [
    ((512, 512, 512), 0.0, 2),
    ((1024, 1024, 1024), 0.0, 10),
    ((1024, 1024, 1024), 1e-9, 10),
    ((384, 2048, 2048), 0.0, 22),
]


def measure(table: Table) -> None:
    require_gpu()
    for shape, tolerance, gibibytes in CASES:
        case = f"TV {size_of(shape)}{', stop rule' if tolerance else ''} in {gibibytes} GiB"
        with table.attempt(case):
            unlimited, limited = _times(shape, tolerance, gibibytes)
            remark = f"{limited / unlimited:.2f} times the {unlimited * 1e3:.0f} ms without a limit"
            table.add(Figure("streaming", case, limited, remark=remark))


def _times(shape: Shape, tolerance: float, gibibytes: int) -> list[float]:
    volume = np.tile(noisy_terraces((8, *shape[1:])), (shape[0] // 8, 1, 1))
    unlimited, limited = np.empty_like(volume), np.empty_like(volume)
    denoise = partial(
        recore.tv_denoise,
        volume,
        0.04,
        max_num_iter=ITERATIONS,
        tol=tolerance,
        backend="cuda",
        check_finite=False,
    )
    calls = [
        partial(denoise, out=unlimited),
        partial(denoise, out=limited, device_memory_limit=gibibytes << 30),
    ]
    for call in calls:
        call()
    if not np.array_equal(limited, unlimited):
        raise WrongResult("the limit changes the result")
    return median_seconds(calls, rounds=3)
