"""Questions about the library as a whole, and its few settings."""

from ._abi import BACKENDS, library
from ._errors import check, integer, last_message

VERSION: str = library.recore_version().decode()


def available_backends() -> list[str]:
    """The back ends that can run jobs here: "cpu", and "cuda" with a usable GPU."""
    return [backend for backend in ("cpu", "cuda") if why_unavailable(backend) is None]


def why_unavailable(backend: str) -> str | None:
    return last_message() if library.recore_check_backend(BACKENDS[backend]) else None


def last_backend() -> str | None:
    """The back end that ran this thread's latest job, "cpu" or "cuda". None before any."""
    code = library.recore_last_backend()
    return next((backend for backend in ("cpu", "cuda") if BACKENDS[backend] == code), None)


def device_count() -> int:
    """The number of GPUs that the driver shows."""
    return int(library.recore_device_count())


def get_num_threads() -> int:
    """How many CPU threads a job may use."""
    return int(library.recore_num_threads())


def set_num_threads(count: int | None) -> None:
    """Set how many CPU threads a job may use, for the whole process.

    None restores the default: ``RECORE_NUM_THREADS``, or else all that the process may run on.
    """
    wanted = 0 if count is None else integer("count", count, 1, 2**31 - 1)
    check(library.recore_set_num_threads(wanted))


def release_memory() -> None:
    """Wait for the GPU, then free the device memory that recore keeps between calls."""
    check(library.recore_release_memory())
