"""Each way to get recore, used from outside the checkout by each way to link it."""

import re
import shutil

import pytest
from support import CALLERS, REPOSITORY, WARNINGS, build_old_ccpi, need, run, unpacked_tarball

VERSION = re.search(r'^version = "(.*)"', (REPOSITORY / "Cargo.toml").read_text(), re.MULTILINE)[1]


def from_clone(folder):
    run("git", "clone", REPOSITORY.as_uri(), folder / "clone")
    run("make", "install", f"PREFIX={folder}/prefix", cwd=folder / "clone")
    shutil.rmtree(folder / "clone")
    return folder / "prefix"


@pytest.fixture(
    scope="module",
    params=[
        "install",
        "tarball",
        pytest.param("release", marks=pytest.mark.release),
        pytest.param("clone", marks=pytest.mark.clone),
    ],
)
def installed(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    match request.param:
        case "install":
            return request.getfixturevalue("prefix")
        case "tarball":
            return unpacked_tarball(folder, "PORTABLE=")
        case "release":
            return unpacked_tarball(folder)
        case "clone":
            return from_clone(folder)


def check_caller(program, shared):
    assert run(program, LD_LIBRARY_PATH="") == f"{VERSION} 0.125 0.875 42\n"
    assert ("[librecore.so.1]" in run("readelf", "--dynamic", program)) == shared


@pytest.mark.parametrize("package", ["recore", "recore-static"])
def test_pkg_config(installed, package, tmp_path):
    need("pkg-config")
    path = installed / "lib/pkgconfig"
    assert run("pkg-config", "--modversion", package, PKG_CONFIG_PATH=path).strip() == VERSION
    flags = run("pkg-config", "--cflags", "--libs", package, PKG_CONFIG_PATH=path).split()
    rpath = f"-Wl,-rpath,{installed}/lib"
    run("cc", *WARNINGS, CALLERS / "caller.c", *flags, rpath, "-o", tmp_path / "caller")
    check_caller(tmp_path / "caller", shared=package == "recore")


def test_cmake(installed, tmp_path):
    need("cmake")
    source = shutil.copytree(CALLERS, tmp_path / "source")
    run("cmake", "-S", source, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={installed}")
    run("cmake", "--build", tmp_path)
    check_caller(tmp_path / "shared", shared=True)
    check_caller(tmp_path / "static", shared=False)


def test_the_upgrade_command_finds_its_files(installed, tmp_path):
    build_old_ccpi(tmp_path / "ccpi", 23)
    (tmp_path / "link").symlink_to(installed / "bin/recore-upgrade-ccpi")
    assert f"from recore {VERSION}" in run(tmp_path / "link", tmp_path / "ccpi")


def test_both_libraries_export_the_same_names_and_the_headers_declare_them(installed):
    def exports(*arguments):
        lines = run("nm", "--defined-only", "--extern-only", "--portability", *arguments)
        return {line.split()[0] for line in lines.splitlines() if " " in line}

    shared = exports("--dynamic", installed / "lib/librecore.so")
    assert shared == exports(installed / "lib/librecore.a")
    headers = "".join(path.read_text() for path in (installed / "include").rglob("*.*"))
    declared = set(re.findall(r"(\w+)\(", headers))
    assert {name for name in shared if not name.startswith("_Z")} <= declared


def test_uninstall_removes_our_files_alone(tmp_path):
    prefix = tmp_path / "with space"
    (prefix / "lib").mkdir(parents=True)
    (prefix / "lib/libother.so").touch()
    for target in ("install", "install", "uninstall"):
        run("make", target, f"PREFIX={prefix}", cwd=REPOSITORY)
    assert [path.name for path in prefix.rglob("*") if not path.is_dir()] == ["libother.so"]
