"""Checking results and taking times."""

import importlib
import statistics
import time
from collections.abc import Callable, Sequence
from types import ModuleType

import recore
from scenes import Array

Call = Callable[[], object]


class Absent(Exception):
    """This machine lacks something that a comparison needs."""


class WrongResult(Exception):
    """A result failed its check, so its time would mean nothing."""


def require(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise Absent(f"{module} cannot be imported ({error})") from error


def require_gpu() -> None:
    if not recore.device_count():
        raise Absent("there is no GPU")


def check_close(result: Array, wanted: Array, tolerance: float) -> None:
    error = float(abs(result.astype(float) - wanted).max())
    if not error <= tolerance:
        raise WrongResult(f"results differ by {error:.3g}, where {tolerance:.3g} is allowed")


def no_wait() -> None:
    """For calls that are done when they return."""


def seconds_of(call: Call, wait: Call = no_wait, repeat: int = 1) -> float:
    wait()
    start = time.perf_counter()
    for _ in range(repeat):
        call()
    wait()
    return (time.perf_counter() - start) / repeat


def median_seconds(
    calls: Sequence[Call],
    *,
    rounds: int,
    wait: Call = no_wait,
    repeat: int = 1,
    warm_ups: Sequence[Call] = (),
) -> list[float]:
    """Times the calls in turn, so that a machine's changing speed touches them all alike.

    A call's warm-up runs just before it, untimed, and wins back the memory that the others took.
    """
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for index, call in enumerate(calls):
            if warm_ups:
                warm_ups[index]()
            times[index].append(seconds_of(call, wait, repeat))
    return [statistics.median(taken) for taken in times]
