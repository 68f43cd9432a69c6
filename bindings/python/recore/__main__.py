"""Prints which back ends recore has here, and why it lacks the others."""

import argparse
import os

from . import _abi, _runtime


def main() -> None:
    argparse.ArgumentParser(prog="python -m recore", description=__doc__).parse_args()
    print(f"recore {_runtime.VERSION} ({_abi.PATH})")
    print(f"cpu:  yes, {_counted(_runtime.get_num_threads(), 'thread')}")
    if reason := _runtime.why_unavailable("cuda"):
        print(f"cuda: no, {reason}")
    else:
        print(f"cuda: yes, {_counted(_runtime.device_count(), 'GPU')}")
    if setting := os.environ.get("RECORE_BACKEND"):
        print(f"RECORE_BACKEND is {setting}")


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


if __name__ == "__main__":
    main()
