"""Turns the library's statuses into exceptions, and checks what ctypes would let through."""

import operator
from collections.abc import Mapping
from math import inf

from . import _abi


class RecoreError(RuntimeError):
    """A job failed: there is no GPU for it, the driver failed, or a solver did not converge.

    Bad arguments raise `ValueError` or `TypeError` instead, and a lack of memory `MemoryError`.
    """


def last_message() -> str:
    """Why this thread's latest call failed, without the C function's name."""
    message: str = _abi.library.recore_last_error().decode(errors="replace")
    return message.partition(": ")[2]


def check(status: int, python_names: Mapping[str, str] | None = None) -> None:
    """Raises unless `status` is success. `python_names` translates the names of C arguments."""
    if not status:
        return
    message = last_message()
    if status == _abi.INVALID_ARGUMENT:
        subject, space, rest = message.partition(" ")
        raise ValueError((python_names or {}).get(subject, subject) + space + rest)
    raise (MemoryError if status == _abi.OUT_OF_MEMORY else RecoreError)(message)


def integer(name: str, value: int, least: int = 0, most: int = 2**63 - 1) -> int:
    """`value`, if it is an integer in this range. ctypes would drop its high bits in silence."""
    try:
        value = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} is {value!r}, but must be an integer") from None
    if not least <= value <= most:
        bound = f"at least {least}" if value < least else f"at most {most}"
        raise ValueError(f"{name} is {value}, but must be {bound}")
    return value


def number(name: str, value: float) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise TypeError(f"{name} is {value!r}, but must be one real number") from None


def magnitude(name: str, value: float) -> float:
    """For a number from which others are worked out before the library sees it."""
    value = number(name, value)
    if not 0 <= value < inf:
        raise ValueError(f"{name} is {value:g}, but must be finite and 0 or more")
    return value


def refuse_with_dask(**arguments: object) -> None:
    for name, value in arguments.items():
        if value is not None and value is not False:
            raise TypeError(f"{name} cannot be used with a Dask array, whose result is lazy")
