"""Python functions for the library to call, from which no exception is lost.

Python raises a pending KeyboardInterrupt as soon as it runs again. In a plain callback that is
before any `try`, so ctypes would print it and return an arbitrary result: the job would go on,
perhaps without the planes that it asked for. A generator wakes inside its `try`. So each callback
here is a generator, and is reached through built-in code alone.
"""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

_GO_ON, _STOP = 0, 1


@contextmanager
def guarded(function: Callable[[Any], object], raised: list[BaseException]) -> Iterator[Any]:
    """A callback of one argument. An exception is put in `raised`, and ends the job."""
    with closing(_serve(function, raised)) as generator:
        next(generator)
        yield generator.send


@contextmanager
def guarded_with_arguments(
    function: Callable[..., object], raised: list[BaseException]
) -> Iterator[Any]:
    """The same for several arguments, although a generator can be sent only one."""
    with guarded(lambda call: function(*call.args), raised) as send:

        class Call(Exception):
            """Never raised. ctypes calls the class, whose built-in constructor keeps the arguments.

            It then converts the instance to the integer result, by an `__index__` that sends it.
            """

            __index__ = property(partial(partial, send))

        yield Call


def _serve(
    function: Callable[[Any], object], raised: list[BaseException]
) -> Generator[int, Any, None]:
    try:
        while True:
            function((yield _GO_ON))
    except GeneratorExit:
        raise
    except BaseException as error:  # noqa: BLE001
        raised += [error]
    while True:
        yield _STOP
