#!/usr/bin/env python3
"""Makes an installed CCPi Regularisation Toolkit run its FGP denoiser on recore.

The old libcilregcuda.so is kept, as libcilregcuda-original.so, and still serves the toolkit's
other regularisers. A small stand-in takes its name, with its own copy of recore beside it.
"""

# `make install` installs this file alone, and it runs in CCPi's own environment. So it imports only
# the standard library, and keeps to that of Python 3.7.
from __future__ import annotations

import argparse
import contextlib
import ctypes
import fcntl
import filecmp
import importlib.util
import itertools
import json
import math
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

LIBRARY = "libcilregcuda.so"
LIBRECORE = "librecore.so.1"
MOST_LINKS = 40  # Linux follows no more either.
STAND_IN_MARK = re.compile(rb"recore stand-in for CCPi generation (\d+)")


class Generation(NamedTuple):
    releases: str
    takes_device: bool
    step_divisor: int


# Each goes by the number of its first release.
GENERATIONS = {
    19: Generation("19.05 to 21", takes_device=False, step_divisor=26),
    22: Generation("22", takes_device=True, step_divisor=26),
    23: Generation("23 and later", takes_device=True, step_divisor=12),
}


class UpgradeError(Exception):
    """Why the command stops, in words for its user."""


# Trying a library out

# As a device number, 37 is refused, and so is a width of 0. So a library that is called with the
# signature of another generation returns an error before it touches the arrays.
SIDES = (37, 4, 3)
VOLUME = [index * index % 17 / 16 for index in range(SIDES[0] * SIDES[1] * SIDES[2])]
LAMBDA = 0.25
ITERATIONS = 6
TOLERANCE = 1e-4
TIMEOUT_SECONDS = 300  # The driver may have to compile an old library's kernels first.


class Trial(NamedTuple):
    """`generation` is None if the library did not run; `remark` then says why, or else where."""

    generation: int | None
    remark: str


def reference_fgp(step_divisor: int) -> list[float]:
    """What FGP makes of the trial's volume."""
    strides = (1, SIDES[0], SIDES[0] * SIDES[1])
    # For each voxel, its axes that have a further voxel, and the index of that one.
    edges = [
        {a: i + strides[a] for a in range(3) if i // strides[a] % SIDES[a] < SIDES[a] - 1}
        for i in range(len(VOLUME))
    ]
    dual = lead = [dict.fromkeys(ahead, 0.0) for ahead in edges]
    momentum = 1.0
    for _ in range(ITERATIONS):
        image = list(VOLUME)
        for i, ahead in enumerate(edges):
            for a, j in ahead.items():
                image[i] -= LAMBDA * lead[i][a]
                image[j] += LAMBDA * lead[i][a]
        previous, dual = dual, []
        for i, ahead in enumerate(edges):
            rate = 1 / (step_divisor * LAMBDA)
            moved = {a: lead[i][a] + rate * (image[i] - image[j]) for a, j in ahead.items()}
            length = max(1.0, math.sqrt(sum(value**2 for value in moved.values())))
            dual.append({a: value / length for a, value in moved.items()})
        following = (1 + math.sqrt(1 + 4 * momentum**2)) / 2
        weight, momentum = (momentum - 1) / following, following
        lead = [
            {a: value + weight * (value - previous[i][a]) for a, value in now.items()}
            for i, now in enumerate(dual)
        ]
    return image


def call_fgp(takes_device: bool, libraries: list[str]) -> None:
    """The child process of `try_out`: loads the libraries, and prints what the last one does."""
    with os.fdopen(os.dup(1), "w") as report:
        os.dup2(2, 1)
        try:
            library = [ctypes.CDLL(path) for path in libraries][-1]
            fgp = library.TV_FGP_GPU_main
        except (OSError, AttributeError) as error:
            sys.exit(str(error))
        volume = ctypes.c_float * len(VOLUME)
        output, info = volume(), (ctypes.c_float * 2)()
        settings = (ctypes.c_float(LAMBDA), ITERATIONS, ctypes.c_float(0), 0, 0)
        last_four = (0, *SIDES) if takes_device else (*SIDES, 1)
        if fgp(volume(*VOLUME), output, info, *settings, *last_four) != 0:
            sys.exit(1)
        json.dump([list(output), describe_recore(library)], report)


def describe_recore(library: ctypes.CDLL) -> str:
    if not hasattr(library, "recore_version"):
        return "the old library"
    library.recore_version.restype = library.recore_last_error.restype = ctypes.c_char_p
    version, cuda = library.recore_version().decode(), 2
    if library.recore_check_backend(cuda) == 0:
        return f"recore {version}, with the GPU"
    reason = library.recore_last_error().decode().partition(": ")[2]
    return f"recore {version}, on the CPU ({reason})"


def try_out(takes_device: bool, *libraries: Path) -> Trial:
    """Runs FGP on a small volume, in a process that may crash, and tells the generation by it."""
    call = f"call_fgp({takes_device}, {[str(path) for path in libraries]})"
    script = f"import runpy; call_fgp = runpy.run_path({__file__!r})['call_fgp']; {call}"
    try:
        run = subprocess.run(
            [sys.executable, "-I", "-c", script],
            check=False,
            capture_output=True,
            errors="replace",
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return Trial(None, f"no answer in {TIMEOUT_SECONDS} seconds")
    if run.returncode != 0:
        last_lines = run.stderr.strip().splitlines()[-1:]
        return Trial(None, "".join(last_lines) or f"exit status {run.returncode}")
    output, runner = json.loads(run.stdout)
    for number, generation in GENERATIONS.items():
        wanted = reference_fgp(generation.step_divisor)
        close = all(abs(value - wanted[i]) <= TOLERANCE for i, value in enumerate(output))
        if close and takes_device == generation.takes_device:
            return Trial(number, runner)
    raise UpgradeError(f"{libraries[-1]} gives the result of no CCPi release from 19.05 on")


def check_stand_in(generation: int, *libraries: Path) -> str:
    """Says where the stand-in runs, if it gives its generation's result."""
    trial = try_out(GENERATIONS[generation].takes_device, *libraries)
    if trial.generation != generation:
        raise UpgradeError(f"the stand-in fails its check: {trial.remark}")
    return trial.remark


# Finding the library and its generation


def usual_folders() -> Iterator[Path]:
    package = importlib.util.find_spec("ccpi")
    for folder in (package and package.submodule_search_locations) or []:
        yield Path(folder, "filters")
    prefixes = [sys.prefix, os.environ.get("CONDA_PREFIX"), os.environ.get("VIRTUAL_ENV")]
    for prefix in filter(None, prefixes):
        yield Path(prefix, "lib")
        yield from Path(prefix).glob("lib/python*/site-packages/ccpi/filters")
    yield from map(Path, filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":")))
    yield Path("/usr/local/lib")


def find_toolkit(given: Path | None) -> list[Ccpi]:
    """The one library at `given`, below it, or else in a usual place: its links, then its file."""
    if given is None:
        folders = list(usual_folders())
    elif given.name == LIBRARY:
        folders = [given.parent]
    else:
        libraries = given.rglob("libcilregcuda*.so")
        folders = [path.parent for path in libraries if not is_shipped(path.with_name(LIBRARY))]
    found = chains_in(folders)
    if not found:
        where = f"at {given}" if given else "in this environment: give its path, or a folder above"
        raise UpgradeError(f"found no {LIBRARY} {where}")
    if len({chain[-1] for chain in found.values()}) > 1:
        paths = "".join(f"\n  {library}" for library in found)
        raise UpgradeError(f"there are several; give the path of one:{paths}")
    # A stand-in that is opened through a link looks for its files beside the link. So a link that
    # leads through what is upgraded must be upgraded too, and first.
    known = {**chains_in(usual_folders()), **found}
    for chain in list(known.values()):
        known.update(chains_in(path.parent for path in chain if path.name == LIBRARY))
    affected = [chain for chain in known.values() if any(path in found for path in chain)]
    return [Ccpi(chain[0].parent) for chain in sorted(affected, key=len, reverse=True)]


def chains_in(folders: Iterable[Path]) -> dict[Path, list[Path]]:
    toolkits = map(Ccpi, sorted({folder.resolve() for folder in folders}))
    return {ccpi.library: link_chain(ccpi.library) for ccpi in toolkits if ccpi.exists()}


def link_chain(library: Path) -> list[Path]:
    """`library`, then each name that it leads to by symbolic links, or did before an upgrade."""
    chain = [library]
    while len(chain) <= MOST_LINKS:
        link = chain[-1]
        if link.name == LIBRARY and not link.is_symlink() and stand_in_generation(link):
            ccpi = Ccpi(link.parent)
            link = ccpi.original if ccpi.original.is_symlink() else ccpi.link
        if not link.is_symlink():
            break
        target = link.parent / os.readlink(link)
        chain.append(target.parent.resolve() / target.name)
    return chain


def warn_of_what_is_left(library: Path) -> None:
    """The file behind a link is never changed unasked: it may be a package cache's."""
    file = link_chain(library)[-1]
    if not file.exists() or stand_in_generation(file):
        return
    if file.name == LIBRARY:
        remedy = f"To upgrade it too: recore-upgrade-ccpi {shlex.quote(str(file))}"
    else:
        remedy = f"Have such a program load {LIBRARY}."
    print(
        f"Warning: {library} was a link to {file}, which is NOT upgraded. "
        f"A program that loads that file still runs the old code. {remedy}",
        file=sys.stderr,
    )


def is_shipped(library: Path) -> bool:
    """Whether it is one of recore's own stand-ins. An upgrade puts a copy of recore beside each."""
    return bool(stand_in_generation(library)) and not Ccpi(library.parent).librecore.exists()


def recorded_versions(library: Path) -> Iterator[str]:
    """The versions of those conda and pip packages that list `library` among their files."""
    for root in library.parents:
        name = library.relative_to(root).as_posix()
        for path in root.glob("conda-meta/ccpi*.json"):
            with contextlib.suppress(OSError, ValueError, KeyError):
                record = json.loads(path.read_text())
                if name in record["files"]:
                    # CCPi's build number counts its commits since the release.
                    commits = record.get("build_number")
                    yield record["version"] + (f".post{commits}" if commits else "")
        for path in root.glob("ccpi*.dist-info/RECORD"):
            if any(line.startswith(f"{name},") for line in path.read_text().splitlines()):
                yield path.parent.stem.rpartition("-")[2]


def generation_of(version: str) -> int | None:
    """None where the version leaves a doubt: a build between two releases may be like either."""
    parts = re.fullmatch(r"(\d\d)\.(\d+)(?:\.\d+)?(.*)", version)
    if not parts or (int(parts[1]), int(parts[2])) < (19, 5):
        return None
    release, between_releases = int(parts[1]), bool(parts[3])
    if between_releases and 21 <= release <= 23:
        return None
    return max(number for number in GENERATIONS if number <= release)


def tell_generation(old: Path, installed_as: Path, stated: int | None) -> int:
    """By running the old library; failing that, by its package's version or the user's word."""
    trial = try_out(True, old)
    if trial.generation is None:
        trial = try_out(False, old)
    recorded = {generation_of(version) for version in recorded_versions(installed_as)}
    known, source = trial.generation, "its result"
    if known is None and stated is None and len(recorded) == 1:
        known, source = recorded.pop(), "its package's version"
    if known is None:
        return stated or ask_generation(trial.remark)
    if stated not in (None, known):
        raise UpgradeError(f"by {source}, the library is of generation {known}, not {stated}")
    print(f"By {source}, it is CCPi {GENERATIONS[known].releases}.")
    return known


def ask_generation(why: str) -> int:
    problem = (
        f"the old library does not run here ({why}), and no package record gives its generation"
    )
    choices = ", ".join(f"{number} for CCPi {it.releases}" for number, it in GENERATIONS.items())
    choices += " (19.02 and earlier cannot be upgraded)"
    if sys.stdin.isatty():
        with contextlib.suppress(EOFError):
            answer = input(f"The generation is unknown: {problem}.\nEnter {choices}: ").strip()
            if answer in map(str, GENERATIONS):
                return int(answer)
    raise UpgradeError(f"{problem}. Pass --generation: {choices}")


# Changing the files


def shipped_files(generation: int) -> tuple[Path, Path]:
    """The stand-in and librecore, from the Python package or the prefix that this file is in."""
    here = Path(__file__).resolve().parent
    for lib, stand_ins in ((here / "lib", "ccpi"), (here.parent / "lib", "recore/ccpi")):
        files = (lib / stand_ins / str(generation) / LIBRARY, lib / LIBRECORE)
        if all(path.exists() for path in files):
            return files
    raise UpgradeError("this copy of recore lacks its stand-ins: use `make install` or a wheel")


def stand_in_generation(path: Path) -> int | None:
    mark = STAND_IN_MARK.search(path.read_bytes()) if path.exists() else None
    return int(mark[1]) if mark else None


def remove(path: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        path.unlink()


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Ccpi:
    """The folder of a libcilregcuda.so.

    Each change is a rename of a whole file, and the library itself is replaced last. So
    wherever a run is cut off, the toolkit works, and a later run can go on or back. No file is
    written in place either: programs may have it mapped, and conda shares it by hard links.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.library = folder / LIBRARY
        self.original = folder / "libcilregcuda-original.so"
        self.link = folder / "libcilregcuda-original.link"
        self.librecore = folder / "libcilregcuda-recore" / LIBRECORE
        self.partial = folder / "libcilregcuda.partial"

    def exists(self) -> bool:
        return os.path.exists(self.library) or os.path.exists(self.original)

    def upgrade(self, stated: int | None) -> None:
        current = stand_in_generation(self.library)
        old = self.library if self.library.exists() and not current else self.kept_original()
        generation = (
            tell_generation(old, self.library, stated) if stated or not current else current
        )
        stand_in, librecore = shipped_files(generation)
        try:
            if old == self.library:
                self.keep_original()
            self.detach_original()
            check_stand_in(generation, librecore, self.stage(stand_in))
        except (UpgradeError, OSError):
            if old == self.library:
                self.tidy()
            remove(self.partial)
            raise
        self.librecore.parent.mkdir(exist_ok=True)
        shutil.copymode(self.folder, self.librecore.parent)
        self.put(librecore, self.librecore)
        self.put(stand_in, self.library)
        print(f"Upgraded. The old library is kept as {self.original.name}.")
        self.check()

    def undo(self) -> None:
        if stand_in_generation(self.library) or not self.library.exists():
            # The link comes back only if it leads to an old library. The copy always is one.
            is_usable = self.link.exists() and not stand_in_generation(self.link)
            (self.link if is_usable else self.kept_original()).replace(self.library)
            sync(self.folder)
            print("The old library is back.")
        else:
            print("It is not upgraded, so there is nothing to undo.")
        self.tidy()

    def check(self) -> None:
        generation = stand_in_generation(self.library)
        if not generation:
            raise UpgradeError("it is not upgraded")
        runner = check_stand_in(generation, self.library)
        releases = GENERATIONS[generation].releases
        print(f"A small volume gets the result of CCPi {releases}, from {runner}.")

    def kept_original(self) -> Path:
        if not self.original.exists():
            raise UpgradeError(f"the old library, {self.original}, is missing: reinstall CCPi")
        return self.original

    def keep_original(self) -> None:
        if self.original.exists() and not self.original_is_spare():
            # CCPi was installed anew, over a stand-in.
            names = (self.original.with_suffix(f".{n}.old") for n in itertools.count(1))
            aside = next(name for name in names if not os.path.lexists(name))
            self.original.rename(aside)
            print(f"The library kept by an earlier upgrade is now {aside.name}.")
        remove(self.link)
        self.put(self.library, self.original, follow_symlinks=False)

    def detach_original(self) -> None:
        """Keeps a link apart, for --undo, and its file as a copy: that may be upgraded next."""
        if self.original.is_symlink():
            self.put(self.original, self.link, follow_symlinks=False)
            self.put(self.original, self.original)

    def original_is_spare(self) -> bool:
        if self.library.is_symlink() and self.library.resolve() == self.original:
            raise UpgradeError(f"{self.library} is a link to {self.original.name}: remove the link")
        return filecmp.cmp(self.library, self.original, shallow=False)

    def tidy(self) -> None:
        """With the old library under its own name, removes what an upgrade adds."""
        if self.original.exists() and self.original_is_spare():
            self.original.unlink()
        remove(self.link)
        remove(self.partial)
        remove(self.librecore)
        with contextlib.suppress(OSError):
            self.librecore.parent.rmdir()

    def stage(self, source: Path, follow_symlinks: bool = True) -> Path:
        remove(self.partial)
        shutil.copy2(source, self.partial, follow_symlinks=follow_symlinks)
        sync(self.partial)
        return self.partial

    def put(self, source: Path, target: Path, follow_symlinks: bool = True) -> None:
        self.stage(source, follow_symlinks).replace(target)
        sync(target.parent)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            with contextlib.suppress(OSError):  # Some network file systems lock no folders.
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


def parse(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="recore-upgrade-ccpi", description=__doc__)
    parser.add_argument(
        "path",
        nargs="?",
        type=Path,
        help=f"{LIBRARY}, or a folder to search (default: the active Python or conda environment)",
    )
    action = parser.add_mutually_exclusive_group()
    action.add_argument(
        "--generation",
        type=int,
        choices=list(GENERATIONS),
        help="19 for CCPi 19.05 to 21, 22 for 22, 23 for all later; needed only when asked for",
    )
    action.add_argument("--check", action="store_true", help="say whether recore is what runs")
    action.add_argument("--undo", action="store_true", help="put the old library back")
    return parser.parse_args(argv)


def main(argv: list[str] | None = None) -> int:
    arguments = parse(argv)
    try:
        toolkit = find_toolkit(arguments.path)
        for ccpi in toolkit[::-1] if arguments.undo else toolkit:
            print(f"Found {ccpi.library}", flush=True)
            with ccpi.locked():
                if arguments.check:
                    ccpi.check()
                elif arguments.undo:
                    ccpi.undo()
                else:
                    ccpi.upgrade(arguments.generation)
        if not arguments.undo:
            warn_of_what_is_left(toolkit[-1].library)
    except (UpgradeError, OSError) as error:
        print(f"recore-upgrade-ccpi: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
