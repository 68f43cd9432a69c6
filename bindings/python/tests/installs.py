"""Installs the package as a user would, and tries each installation.

One is from a release's wheel. Two are of the last commit, from a source archive and from a git URL.
Those build the library, with the nvcc that the build fetches, so it takes minutes.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

TESTS = Path(__file__).resolve().parent
CHECKOUT = TESTS.parents[2]
OLD_CCPI = CHECKOUT / "tests/dropin/callers/old_ccpi.c"
FATBIN_MAGIC = (0xBA55ED50).to_bytes(4, "little")
GENERATIONS = ["19", "22", "23"]


def run(*command, **more):
    print("+", *command, flush=True)
    return subprocess.run(command, check=True, text=True, **more).stdout


def install(folder, requirement, **more):
    venv.create(folder, with_pip=True)
    pip = [folder / "bin/pip", "install", "--quiet", "--disable-pip-version-check"]
    run(*pip, requirement, "pytest", **more)


def check(folder, *tests):
    """Uses an installation from outside the checkout, with no toolkit and nothing on the PATH."""
    bare = {"cwd": folder, "env": {"PATH": str(folder / "bin")}}
    (lib,) = folder.glob("lib/python*/site-packages/recore/lib")
    report = run("python", "-m", "recore", stdout=subprocess.PIPE, **bare)
    print(report)
    assert str(lib) in report and "no GPU kernels" not in report
    kernels = len(list(CHECKOUT.glob("kernels/**/*.cu")))
    assert (lib / "librecore.so.1").read_bytes().count(FATBIN_MAGIC) >= kernels
    assert sorted(path.parent.name for path in lib.glob("ccpi/*/libcilregcuda.so")) == GENERATIONS
    assert all((lib / "ccpi/23" / name).exists() for name in ("libcilreg.so", "TGV_core.h"))
    check_upgrade(folder / "ccpi", bare)
    shutil.copytree(TESTS, folder / "tests")
    run("pytest", "--quiet", *(f"tests/{name}" for name in tests), **bare)


def check_upgrade(folder, bare):
    folder.mkdir()
    old = ["cc", "-shared", "-fPIC", "-DGENERATION=23", OLD_CCPI, "-lm"]
    run(*old, "-o", folder / "libcilregcuda.so")
    # Given the whole environment, it must not take recore's own files for a CCPi.
    report = run("recore-upgrade-ccpi", folder.parent, stdout=subprocess.PIPE, **bare)
    assert "from recore" in report


def check_manylinux(wheel):
    report = run(sys.executable, "-m", "auditwheel", "show", wheel, stdout=subprocess.PIPE)
    _, tag = wheel.stem.split("-py3-none-")
    assert f'the following platform tag: "{tag.split(".")[-1]}"' in " ".join(report.split())


def main(work):
    run("make", "wheel", f"WHEELS={work / 'release'}", cwd=CHECKOUT)
    (wheel,) = work.glob("release/*.whl")
    install(work / "from-release", wheel)
    check(work / "from-release", "")

    for name in "NVCC", "RECORE_LIBRARY", "PYTHONPATH":
        os.environ.pop(name, None)
    # Both builds start from the crates and kernels of the checkout's build, and leave that alone.
    os.environ["CARGO_TARGET_DIR"] = str(work / "target")
    if (CHECKOUT / "target/release").exists():
        shutil.copytree(CHECKOUT / "target/release", work / "target/release", symlinks=True)

    run("git", "clone", "--quiet", CHECKOUT, work / "clone")
    # By way of a source archive, which thereby proves to be complete.
    run(sys.executable, "-m", "build", "--outdir", work / "dist", work / "clone")
    (wheel,) = work.glob("dist/*.whl")
    check_manylinux(wheel)
    install(work / "from-archive", wheel)
    check(work / "from-archive", "test_package.py", "test_tv.py")

    install(work / "from-git", f"git+{(work / 'clone').as_uri()}")
    check(work / "from-git", "test_package.py", "test_tv.py")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder).resolve())
