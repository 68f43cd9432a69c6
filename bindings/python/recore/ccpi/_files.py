"""One of the toolkit's libraries, and the files that an upgrade puts beside it."""

from __future__ import annotations

import contextlib
import filecmp
import itertools
import os
import re
import shutil
from pathlib import Path

from ._error import UpgradeError
from ._generation import WHOLE

CPU_LIBRARY, GPU_LIBRARY = "libcilreg.so", "libcilregcuda.so"
LIBRARIES = CPU_LIBRARY, GPU_LIBRARY
LIBRECORE = "librecore.so.1"
STAND_IN_MARK = re.compile(rb"recore stand-in for CCPi generation (\d+)")
# Where a stand-in looks for its copy of recore. Release 1.0 had only the second.
WHOLE_COPY, FGP_ONLY_COPY = "libcilreg-recore", "libcilregcuda-recore"


def shipped_librecore() -> Path:
    return shipped_folders()[0] / LIBRECORE


def shipped_stand_in(name: str, generation: int, chained: bool) -> Path:
    """A chained one leaves to the old library all that it lacks. The early generations always do."""
    folder = shipped_folders()[1] / str(generation)
    return folder / "chained" / name if chained and generation == WHOLE else folder / name


def shipped_folders() -> tuple[Path, Path]:
    """Those of librecore and the stand-ins, in the Python package or the prefix that this is in."""
    above = Path(__file__).resolve().parents[1]
    in_package = above / "lib", above / "lib/ccpi"
    in_prefix = above.parent.parent, above.parent / "ccpi"
    for lib, stand_ins in in_package, in_prefix:
        if (lib / LIBRECORE).exists() and (stand_ins / str(WHOLE)).exists():
            return lib, stand_ins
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


class Library:
    """A libcilreg.so or a libcilregcuda.so, which need not exist.

    Each change is a rename of a whole file, and the library itself is replaced last. So
    wherever a run is cut off, the toolkit works, and a later run can go on or back. No file is
    written in place either: programs may have it mapped, and conda shares it by hard links.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.folder, self.gpu = path, path.parent, path.name == GPU_LIBRARY
        self.original = path.with_name(f"{path.stem}-original.so")
        self.link = self.original.with_suffix(".link")
        self.had_none = self.original.with_suffix(".none")
        self.partial = path.with_suffix(".partial")

    def generation(self) -> int | None:
        """That of its stand-in, if it is upgraded."""
        return stand_in_generation(self.path)

    def is_old(self) -> bool:
        return self.path.exists() and not self.generation()

    def is_the_toolkits(self) -> bool:
        """Whether the toolkit came with this library."""
        if self.had_none.exists():
            return self.is_old()
        return os.path.exists(self.path) or os.path.exists(self.original)

    def old(self) -> Path:
        if self.is_old():
            return self.path
        if not self.original.exists():
            raise UpgradeError(f"the old library, {self.original}, is missing: reinstall CCPi")
        return self.original

    def keep_old(self) -> None:
        """Notes what --undo must bring back."""
        if not self.is_the_toolkits():
            self.had_none.touch()
            sync(self.folder)
            return
        if self.is_old():
            self.set_earlier_original_aside()
            remove(self.link)
            remove(self.had_none)
            self.put(self.path, self.original, follow_symlinks=False)
        if self.original.is_symlink():
            # The link is kept apart, and its file as a copy: that may be upgraded next.
            self.put(self.original, self.link, follow_symlinks=False)
            self.put(self.original, self.original)

    def set_earlier_original_aside(self) -> None:
        """There is one if CCPi was installed anew, over a stand-in."""
        if self.original.exists() and not self.original_is_spare():
            names = (self.original.with_suffix(f".{n}.old") for n in itertools.count(1))
            aside = next(name for name in names if not os.path.lexists(name))
            self.original.rename(aside)
            print(f"The library kept by an earlier upgrade is now {aside.name}.")

    def original_is_spare(self) -> bool:
        if self.path.is_symlink() and self.path.resolve() == self.original:
            raise UpgradeError(f"{self.path} is a link to {self.original.name}: remove the link")
        return filecmp.cmp(self.path, self.original, shallow=False)

    def put_librecore(self, generation: int) -> None:
        folder = self.folder / (WHOLE_COPY if generation == WHOLE else FGP_ONLY_COPY)
        folder.mkdir(exist_ok=True)
        shutil.copymode(self.folder, folder)
        self.put(shipped_librecore(), folder / LIBRECORE)

    def restore(self) -> None:
        if not self.is_the_toolkits():
            if self.generation():
                self.path.unlink()
                print(f"Removed {self.path.name}, which the upgrade had added.")
        elif self.is_old():
            print(f"{self.path.name} is not upgraded, so there is nothing to undo.")
        else:
            # The link comes back only if it leads to an old library. The copy always is one.
            is_usable = self.link.exists() and not stand_in_generation(self.link)
            (self.link if is_usable else self.old()).replace(self.path)
            print(f"The old {self.path.name} is back.")
        sync(self.folder)

    def tidy(self) -> None:
        """Removes what an upgrade adds, as far as nothing needs it."""
        remove(self.partial)
        if self.is_old():
            if self.original.exists() and self.original_is_spare():
                self.original.unlink()
            remove(self.link)
        if not self.generation():
            remove(self.had_none)

    def stage(self, source: Path, follow_symlinks: bool = True) -> Path:
        remove(self.partial)
        shutil.copy2(source, self.partial, follow_symlinks=follow_symlinks)
        sync(self.partial)
        return self.partial

    def put(self, source: Path, target: Path, follow_symlinks: bool = True) -> None:
        self.stage(source, follow_symlinks).replace(target)
        sync(target.parent)


def remove_unused_copies_of_recore(folder: Path) -> None:
    libraries = [folder / name for name in LIBRARIES]
    stand_ins = [path.read_bytes() for path in libraries if stand_in_generation(path)]
    for copy in WHOLE_COPY, FGP_ONLY_COPY:
        if not any(copy.encode() in stand_in for stand_in in stand_ins):
            remove(folder / copy / LIBRECORE)
            with contextlib.suppress(OSError):
                (folder / copy).rmdir()


def is_shipped(library: Path) -> bool:
    """Whether it is one of recore's own stand-ins. An upgrade puts a copy of recore beside each."""
    copies = (library.parent / copy / LIBRECORE for copy in (WHOLE_COPY, FGP_ONLY_COPY))
    return bool(stand_in_generation(library)) and not any(map(Path.exists, copies))
