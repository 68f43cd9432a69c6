"""Keeps the steps of the iterative methods stable. The library takes them as they are given."""

from math import ceil

from ._errors import magnitude

# Without a `time_step`, this share of the longest stable one is the most that is taken.
_MARGIN = 0.8
# Without a `max_num_iter`, a run that needs more than this is more likely a mistake.
_MOST_DEFAULT_ITERATIONS = 10_000


def explicit_steps(
    time_step: float | None, max_num_iter: int | None, usual: tuple[int, float], longest: float
) -> dict[str, float]:
    """The fields of a run that by default lasts as long as the `usual` iterations and time step."""
    iterations, step = usual
    duration = iterations * step
    if time_step is None:
        time_step = min(step, _MARGIN * longest)
    elif not 0 < (time_step := magnitude("time_step", time_step)) <= longest:
        raise ValueError(
            f"time_step is {time_step:g}, but must be above 0 and at most {longest:.3g} for this "
            "run to be stable. Leave it out to get one that is."
        )
    if max_num_iter is None:
        if duration > _MOST_DEFAULT_ITERATIONS * time_step:
            raise ValueError(
                f"steps of {time_step:.3g} need over {_MOST_DEFAULT_ITERATIONS} iterations to "
                "settle. Check the settings, or pass max_num_iter if that is meant."
            )
        max_num_iter = ceil(round(duration / time_step, 3))
    return {"time_step": time_step, "iterations": max_num_iter}


def stable_lipschitz(lipschitz: float, axes: int) -> float:
    if (lipschitz := magnitude("lipschitz", lipschitz)) < 4 * axes:
        raise ValueError(
            f"lipschitz is {lipschitz:g}, but must be at least {4 * axes} in {axes}D, "
            "or the steps are too long to converge"
        )
    return lipschitz
