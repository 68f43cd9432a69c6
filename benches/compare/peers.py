"""Time to come within a gap of the least |u - f|² / 2 + lambda TV(u), with data on the device.

TV is isotropic. The objective is evaluated in float64, and the gap is relative to a long run's.
All work in float32, each for the fewest iterations that reach the gap, found to about 6%.
The image is noisy and piecewise smooth, with a flat margin. Each call allocates its own memory.
"""

import importlib.metadata
import math
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import NamedTuple

import numpy as np

import recore
from figures import Figure
from scenes import Array, noisy_terraces, size_of
from table import Table
from timing import WrongResult, median_seconds, require, require_gpu, seconds_of

SHAPES = [(4096, 4096), (256, 256, 256)]
WEIGHTS = [0.02, 0.2]
GAPS = {"1e-3": 1e-3, "1e-4": 1e-4}
LONG_RUN = 5000
# A contestant's iterations are doubled no further once a call takes this long.
PATIENCE_SECONDS = 0.3
BISECTIONS = 4
# ToMoBAR mirrors the image at its far edges, and so solves another problem unless the solution is
# flat there. A flat margin lets it reach the same objective as the others.
MARGIN = 16

# Takes an image, lambda and a number of iterations.
Solver = Callable[[Array, float, int], Array]


def solve_by_recore(image: Array, weight: float, iterations: int) -> Array:
    return recore.tv_denoise(image, weight, max_num_iter=iterations)


def solve_by_tomobar(image: Array, weight: float, iterations: int) -> Array:
    # The dual step is inverse to this constant. The method diverges below 2 for each axis, and is
    # fastest just above: faster than with the default of 8.
    lipschitz = 2.1 * image.ndim
    module = require("tomobar.regularisersCuPy")
    return module.PD_TV_cupy(image, weight, iterations, lipschitz_const=lipschitz).reshape(
        image.shape
    )


def solve_by_cucim(image: Array, weight: float, iterations: int) -> Array:
    module = require("cucim.skimage.restoration")
    return module.denoise_tv_chambolle(image, weight, eps=0, max_num_iter=iterations)


PEERS: dict[str, Solver] = {"ToMoBAR": solve_by_tomobar, "cuCIM": solve_by_cucim}


class Trial(NamedTuple):
    iterations: int
    gap: float
    seconds: float


class Problem:
    def __init__(self, cupy: ModuleType, image: Array, weight: float) -> None:
        self.image, self.weight = image, weight
        self.wait = cupy.cuda.runtime.deviceSynchronize
        self._cupy = cupy
        self._trials: dict[tuple[Solver, int], Trial] = {}
        self._least = self._objective(solve_by_recore(image, weight, LONG_RUN))

    def search(self, solve: Solver, goal: float) -> Trial:
        """The shortest run that reaches the goal, or else the longest that was tried."""
        too_few, best = 0, self._trial(solve, 4)
        while best.gap > goal:
            if best.seconds > PATIENCE_SECONDS or best.iterations > 2 * LONG_RUN:
                return best
            too_few, best = best.iterations, self._trial(solve, 2 * best.iterations)
        for _ in range(BISECTIONS):
            middle = self._trial(solve, (too_few + best.iterations + 1) // 2)
            if middle.gap > goal:
                too_few = middle.iterations
            else:
                best = middle
        return best

    def _trial(self, solve: Solver, iterations: int) -> Trial:
        if (solve, iterations) not in self._trials:
            self.warm_up(solve)
            results = []
            seconds = seconds_of(
                lambda: results.append(solve(self.image, self.weight, iterations)), self.wait
            )
            gap = self._objective(results[0]) / self._least - 1
            # Well below 0, the long run was too short to stand for the least objective.
            if not math.isfinite(gap) or gap < -min(GAPS.values()) / 10:
                raise WrongResult(f"after {iterations} iterations, the gap is {gap:.2g}")
            self._trials[solve, iterations] = Trial(iterations, gap, seconds)
        return self._trials[solve, iterations]

    def warm_up(self, solve: Solver) -> None:
        solve(self.image, self.weight, 3)

    def _objective(self, result: Array) -> float:
        u = result.astype("float64")
        squares = self._cupy.zeros_like(u)
        for axis in range(u.ndim):
            along = u.swapaxes(0, axis)
            step = along[1:] - along[:-1]
            squares.swapaxes(0, axis)[:-1] += step * step
        residual = u - self.image
        fidelity, variation = (residual * residual).sum(), self._cupy.sqrt(squares).sum()
        return float(fidelity) / 2 + self.weight * float(variation)


def measure(table: Table) -> None:
    require_gpu()
    cupy = require("cupy")
    peers = {}
    for name, solve in PEERS.items():
        with table.attempt(name):
            solve(cupy.zeros((8, 8), "float32"), 0.1, 3)
            peers[name] = solve
    if not peers:
        return
    table.notes.append(f"Installed: {_versions()}.")
    for shape in SHAPES:
        terraces = noisy_terraces(tuple(side - MARGIN for side in shape))
        image = cupy.asarray(np.pad(terraces, (0, MARGIN), constant_values=0.5))
        for weight in WEIGHTS:
            case = f"TV {size_of(shape)}, lambda {weight}"
            with table.attempt(case):
                problem = Problem(cupy, image, weight)
                for label, goal in GAPS.items():
                    _race(table, f"{case}, gap {label}", problem, goal, peers)


def _race(table: Table, case: str, problem: Problem, goal: float, peers: dict[str, Solver]) -> None:
    ours = problem.search(solve_by_recore, goal)
    trials: dict[Solver, Trial] = {solve_by_recore: ours}
    for name, solve in peers.items():
        with table.attempt(f"{name} on {case}"):
            trials[solve] = problem.search(solve, goal)

    # A run that fell short gives only a bound, and is not repeated.
    seconds = {solve: trial.seconds for solve, trial in trials.items()}
    finishers = [solve for solve, trial in trials.items() if trial.gap <= goal]
    calls = [partial(it, problem.image, problem.weight, trials[it].iterations) for it in finishers]
    warm_ups = [partial(problem.warm_up, solve) for solve in finishers]
    medians = median_seconds(calls, rounds=3, wait=problem.wait, warm_ups=warm_ups)
    seconds.update(zip(finishers, medians, strict=True))

    for name, solve in peers.items():
        if theirs := trials.get(solve):
            remark = f"{ours.iterations} iterations against {theirs.iterations}"
            if theirs.gap > goal:
                remark += f", which leave a gap of {theirs.gap:.1e}"
            finished = ours.gap <= goal, theirs.gap <= goal
            table.add(
                Figure(
                    "peers", case, seconds[solve_by_recore], name, seconds[solve], remark, *finished
                )
            )


def _versions() -> str:
    packages = {it.name: it.version for it in importlib.metadata.distributions()}
    wanted = (
        name for name in packages if str(name).lower().startswith(("cucim", "cupy", "tomobar"))
    )
    return ", ".join(f"{name} {packages[name]}" for name in sorted(wanted))
