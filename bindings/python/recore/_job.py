"""Runs a job: says where, shows its progress, and lets Ctrl-C through."""

import ctypes
import threading
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

from . import _abi
from ._errors import check, integer
from ._kinds import Kind

Backend: TypeAlias = Literal["auto", "cpu", "cuda"]
Listener: TypeAlias = Callable[[float], object]
Progress: TypeAlias = bool | Listener
SomeOptions = TypeVar("SomeOptions", bound=_abi.Options)

# Pixel updates. A smaller job ends too soon to need Ctrl-C. On a device, watching would also make
# the call wait for work that it could have left on the stream.
_LONG_ON_HOST = 1 << 20
_LONG_ON_DEVICE = 1 << 32

# Without `user_data`: in C's calling convention a callee may ignore its last argument.
_Callback = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_double)


def new_options(
    options_type: type[SomeOptions], kind: Kind, backend: Backend, device: int | None
) -> SomeOptions:
    options = options_type.from_buffer_copy(_abi.DEFAULTS[options_type])
    options.stream = kind.stream()
    if backend != "auto":
        if backend not in _abi.BACKENDS:
            raise ValueError(f"backend is {backend!r}, but must be 'auto', 'cpu' or 'cuda'")
        options.backend = _abi.BACKENDS[backend]
    if device is not None:
        options.device = integer("device", device, 0, 2**31 - 1)
    return options


class Job(NamedTuple):
    """A function of the library, with the title of its bar and our names for its arguments."""

    title: str
    function: Callable[..., int]
    python_names: Mapping[str, str]

    def run(
        self,
        calls: Sequence[tuple[Any, ...]],
        options: _abi.Options,
        kind: Kind,
        work: int,
        progress: Progress,
    ) -> None:
        """Makes each of `calls`, whose arguments include `options`. Each does about `work`."""
        is_long = work >= (_LONG_ON_DEVICE if kind.on_device else _LONG_ON_HOST)
        # Python handles signals on the main thread alone.
        if progress or (is_long and threading.current_thread() is threading.main_thread()):
            with _listening(self.title, progress) as listener:
                for done, arguments in enumerate(calls):
                    self._watch(arguments, options, _share(listener, done, len(calls)))
                listener(1.0)
        else:
            for arguments in calls:
                check(self.function(*arguments), self.python_names)

    def _watch(self, arguments: tuple[Any, ...], options: _abi.Options, listener: Listener) -> None:
        raised: list[BaseException] = []
        relay = _relay(listener, raised)
        next(relay)
        callback = _Callback(relay.send)
        options.callback = ctypes.c_void_p.from_buffer(callback)
        status = self.function(*arguments)
        if raised:
            raise raised.pop()
        check(status, self.python_names)


def _relay(listener: Listener, raised: list[BaseException]) -> Generator[int, float, None]:
    """The progress callback. An exception is put in `raised`, and cancels the job.

    Python raises a pending KeyboardInterrupt as soon as it runs again. In a function that would be
    before any `try`, where ctypes would print it and go on. A generator wakes inside its `try`.
    """
    try:
        while True:
            listener((yield 0))
    except GeneratorExit:
        raise
    except BaseException as error:  # noqa: BLE001
        raised += [error]
    yield 1


def _share(listener: Listener, done: int, calls: int) -> Listener:
    return lambda fraction: listener((done + fraction) / calls)


@contextmanager
def _listening(title: str, progress: Progress) -> Iterator[Listener]:
    if callable(progress):
        yield progress
    elif progress:
        from tqdm.auto import tqdm

        with tqdm(desc=title, total=1.0, bar_format="{l_bar}{bar}| {elapsed}<{remaining}") as bar:
            yield lambda fraction: bar.update(fraction - bar.n)
    else:
        yield lambda fraction: None
