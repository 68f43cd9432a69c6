"""recore-upgrade-ccpi and the stand-ins, on toolkits of our own that are shaped like CCPi."""

import itertools
import json
import os
import pty
import shlex
import shutil
import subprocess
import sys

import pytest
from support import CALLERS, attempt, build_old_ccpi, run

SITE = "lib/python3.11/site-packages"
CPU, GPU = "libcilreg.so", "libcilregcuda.so"


@pytest.fixture
def command(prefix):
    return prefix / "bin/recore-upgrade-ccpi"


def use(library, generation):
    device = [0] if generation >= 22 and library.name != CPU else []
    return json.loads(run(sys.executable, CALLERS / "ctypes_binding.py", library, *device))


def runs_on_recore(library, generation):
    report = use(library, generation)
    assert report["statuses"] == [0, 0] and report["generation"] == generation
    return report["old_fgp_calls"] == 0


def snapshot(folder):
    def content(path):
        return path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()

    return {path.relative_to(folder): content(path) for path in folder.rglob("*")}


def link_to(target, folder):
    folder.mkdir(parents=True, exist_ok=True)
    link = folder / target.name.removesuffix(".1")
    link.symlink_to(os.path.relpath(target, folder))
    return link


def check_refused(folder, reason, *command):
    before = snapshot(folder)
    done = attempt(*command)
    assert done.returncode == 1 and reason in done.stderr, done.stderr
    assert snapshot(folder) == before


def record_in_conda(environment, version, build_number=0, file="lib/libcilregcuda.so"):
    (environment / "conda-meta").mkdir()
    record = {"version": version, "build_number": build_number, "files": [file]}
    (environment / f"conda-meta/ccpi-regulariser-{version}-0.json").write_text(json.dumps(record))


@pytest.mark.parametrize("generation", [19, 22, 23])
def test_upgrade_keeps_the_results_and_undo_restores_the_files(command, generation, tmp_path):
    library = build_old_ccpi(tmp_path, generation)
    files, old = snapshot(tmp_path), use(library, generation)
    assert "By its result" in run(command, library)
    assert runs_on_recore(library, generation)
    assert use(library, generation)["values"] == pytest.approx(old["values"], abs=2e-5)
    assert "from recore" in run(command, "--check", library)

    upgraded = snapshot(tmp_path)
    run(command, library)
    assert snapshot(tmp_path) == upgraded
    for _ in range(2):
        run(command, "--undo", library)
        assert snapshot(tmp_path) == files
    check_refused(tmp_path, "not upgraded", command, "--check", library)


@pytest.mark.parametrize("gpu_flags", [[], ["-DNO_GPU"]], ids=["with a GPU", "without"])
def test_both_libraries_are_upgraded_and_serve_what_recore_lacks(command, gpu_flags, tmp_path):
    libraries = [build_old_ccpi(tmp_path, 23, *flags) for flags in (["-DCPU"], gpu_flags)]
    files = snapshot(tmp_path)
    report = run(command, libraries[0])
    assert (
        ("By the CPU library's result" in report) == ("not compared" in report) == bool(gpu_flags)
    )
    assert all(runs_on_recore(library, 23) for library in libraries)
    assert run(command, "--check", tmp_path).count("from recore") == 2
    run(command, "--undo", tmp_path)
    assert snapshot(tmp_path) == files


@pytest.mark.parametrize("linked", [False, True], ids=["file", "link"])
def test_a_toolkit_without_a_gpu_library_gets_one(command, linked, tmp_path):
    library = build_old_ccpi(tmp_path / "real", 23, "-DCPU")
    if linked:
        library = link_to(library, tmp_path / "environment")
    files, old = snapshot(tmp_path), use(library, 23)
    for _ in range(2):
        assert f"Added {GPU}" in run(command, tmp_path)
    assert runs_on_recore(library, 23)
    assert use(library.with_name(GPU), 23)["values"] == pytest.approx(old["values"], abs=2e-5)
    run(command, "--undo", tmp_path)
    assert snapshot(tmp_path) == files


@pytest.mark.parametrize("upgrade_again", [False, True])
def test_a_gpu_library_installed_over_the_added_one_is_kept(command, upgrade_again, tmp_path):
    build_old_ccpi(tmp_path, 23, "-DCPU")
    run(command, tmp_path)
    installed = build_old_ccpi(tmp_path, 23).read_bytes()
    if upgrade_again:
        run(command, tmp_path)
        assert runs_on_recore(tmp_path / GPU, 23)
    run(command, "--undo", tmp_path)
    assert (tmp_path / GPU).read_bytes() == installed and len(snapshot(tmp_path)) == 2


@pytest.mark.parametrize("generation", [19, 22])
def test_before_23_the_cpu_library_stays(command, generation, tmp_path):
    cpu = build_old_ccpi(tmp_path, generation, "-DCPU")
    check_refused(tmp_path, "CCPi 22 or earlier", command, tmp_path)
    before, gpu = cpu.read_bytes(), build_old_ccpi(tmp_path, generation)
    run(command, tmp_path)
    assert runs_on_recore(gpu, generation) and cpu.read_bytes() == before


def test_every_function_is_compared(command, prefix, tmp_path):
    for name in CPU, GPU:
        stand_in = (prefix / "lib/recore/ccpi/23" / name).read_bytes()
        (tmp_path / name).write_bytes(stand_in.replace(b"recore stand-in", b"another library"))
    report = run(command, tmp_path, LD_LIBRARY_PATH=prefix / "lib")
    assert f"{CPU}: old and new agree in 15 functions" in report
    assert f"{GPU}: old and new agree in 10 functions" in report


@pytest.mark.parametrize(
    ("cpu_flag", "gpu_flag", "reason"),
    [
        ("-DIDLE=TGV_main", "-DNO_GPU", "differs from CCPi 23 in TGV_main"),
        ("-DIDLE=unknown", "-DIDLE=PatchSelect_GPU_main", "in PatchSelect_GPU_main"),
        ("-DCRASHING=TNV_CPU_main", "-DNO_GPU", "in TNV_CPU_main (it crashed with SIGABRT)"),
        ("-DSTEP_DIVISOR=26", "-DIDLE=unknown", "in TV_FGP_CPU_main"),
    ],
)
def test_a_toolkit_that_differs_is_left_alone(command, cpu_flag, gpu_flag, reason, tmp_path):
    build_old_ccpi(tmp_path, 23, "-DCPU", cpu_flag)
    build_old_ccpi(tmp_path, 23, gpu_flag)
    check_refused(tmp_path, reason, command, tmp_path)


def test_the_gpu_library_of_an_unseen_release_is_not_taken_on_trust(command, tmp_path):
    for flag in "-DCPU", "-DNO_GPU":
        build_old_ccpi(tmp_path / "lib", 23, flag)
    record_in_conda(tmp_path, "26.0.0")
    check_refused(tmp_path, "Pass --generation", command, tmp_path)


def test_a_library_that_does_not_load_is_replaced_only_if_nothing_is_lost(command, tmp_path):
    folder, runtime = tmp_path / "ccpi", tmp_path / "libruntime.so"
    run("cc", "-shared", "-xc", "/dev/null", "-Wl,-soname,libruntime.so", "-o", runtime)
    build_old_ccpi(folder, 23, "-DCPU")
    build_old_ccpi(folder, 23, "-Wl,--no-as-needed", runtime)
    check_refused(folder, "what recore lacks: old_fgp_calls, old_generation", command, folder)

    script = tmp_path / "exports"
    script.write_text("{ global: TV_FGP_GPU_main; local: *; };")
    gpu = build_old_ccpi(folder, 23, f"-Wl,--no-as-needed,--version-script={script}", runtime)
    run(command, folder)
    assert use(gpu, 23)["statuses"] == [0, 0]


def test_a_search_passes_over_the_stand_ins_that_recore_ships(command, prefix, tmp_path):
    shutil.copytree(prefix / "lib/recore", tmp_path / "recore")
    library = build_old_ccpi(tmp_path, 23)
    run(command, tmp_path)
    assert runs_on_recore(library, 23)
    assert "from recore" in run(command, "--check", tmp_path)


@pytest.mark.parametrize("generation", [22, 23])
def test_gpu_device_reaches_recore(command, generation, tmp_path):
    library = build_old_ccpi(tmp_path, generation)
    run(command, library)
    done = attempt(sys.executable, CALLERS / "ctypes_binding.py", library, -7)
    assert json.loads(done.stdout)["statuses"] == [-1, -1]
    assert "gpu_device is -7" in done.stderr


@pytest.mark.parametrize(
    ("version", "generation"),
    [("19.10.1", 19), ("20.09", 19), ("21.0.0", 19), ("22.0.0", 22), ("23.0", 23), ("25.0.0", 23)],
)
def test_without_a_gpu_conda_tells_the_generation(command, version, generation, tmp_path):
    library = build_old_ccpi(tmp_path / "lib", generation, "-DNO_GPU")
    record_in_conda(tmp_path, version)
    assert "By its package's version" in run(command, CONDA_PREFIX=tmp_path)
    assert runs_on_recore(library, generation)
    assert f"generation {generation}".encode() in library.read_bytes()


def test_without_a_gpu_pip_tells_the_generation(command, tmp_path):
    library = build_old_ccpi(tmp_path / SITE / "ccpi/filters", 23, "-DNO_GPU")
    record = tmp_path / SITE / "ccpi_regulariser-24.0.1.dist-info/RECORD"
    record.parent.mkdir()
    record.write_text("ccpi/filters/libcilregcuda.so,,\n")
    assert "CCPi 23 and later" in run(command, PYTHONPATH=tmp_path / SITE)
    assert runs_on_recore(library, 23)


@pytest.mark.parametrize(
    "record",
    [None, ("19.02",), ("26.0.0",), ("3.0",), ("21.0.0", 14), ("22.0.0", 0, "lib/libcilreg.so")],
    ids=["no record", "too old", "too new", "no release", "between releases", "of other files"],
)
def test_it_never_guesses(command, record, tmp_path):
    library = build_old_ccpi(tmp_path / "lib", 22, "-DNO_GPU")
    if record:
        record_in_conda(tmp_path, *record)
    check_refused(tmp_path, "Pass --generation", command, tmp_path)
    run(command, "--generation", 22, tmp_path)
    assert runs_on_recore(library, 22)


def test_at_a_terminal_it_asks(command, tmp_path):
    library = build_old_ccpi(tmp_path, 22, "-DNO_GPU")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"22\n")
    subprocess.run([command, library], stdin=terminal, check=True, timeout=120)
    os.close(keyboard)
    os.close(terminal)
    assert runs_on_recore(library, 22)


def test_a_wrong_answer_can_be_corrected(command, tmp_path):
    library = build_old_ccpi(tmp_path, 23, "-DNO_GPU")
    run(command, "--generation", 19, library)
    run(command, "--generation", 23, library)
    assert runs_on_recore(library, 23)


def test_the_result_overrules_the_record_and_the_user(command, tmp_path):
    build_old_ccpi(tmp_path / "lib", 23)
    record_in_conda(tmp_path, "22.0.0")
    check_refused(tmp_path, "generation 23, not 22", command, "--generation", 22, tmp_path)
    assert "CCPi 23 and later" in run(command, tmp_path)


def test_a_library_with_other_arithmetic_is_left_alone(command, tmp_path):
    build_old_ccpi(tmp_path, 23, "-DSTEP_DIVISOR=16")
    check_refused(tmp_path, "no CCPi release", command, tmp_path)


@pytest.mark.parametrize(("generation", "reason"), [(22, "fails its check"), (23, "no 64-bit")])
def test_a_failed_check_changes_nothing(command, generation, reason, tmp_path):
    (tmp_path / GPU).write_text("not a library")
    check_refused(tmp_path, reason, command, "--generation", generation, tmp_path)


def test_it_takes_exactly_one_toolkit(command, tmp_path):
    check_refused(tmp_path, "found no", command, tmp_path)
    for name in "ab":
        build_old_ccpi(tmp_path / name, 23)
    check_refused(tmp_path, "several", command, tmp_path)
    (tmp_path / "a" / GPU).unlink()
    build_old_ccpi(tmp_path / "a", 23, "-DCPU")
    check_refused(tmp_path, "several", command, tmp_path)


def test_a_reinstalled_toolkit_loses_neither_library(command, tmp_path):
    first = build_old_ccpi(tmp_path, 22).read_bytes()
    run(command, tmp_path)
    library = build_old_ccpi(tmp_path, 23)
    second = library.read_bytes()
    run(command, "--undo", tmp_path)
    assert library.read_bytes() == second
    run(command, tmp_path)
    assert runs_on_recore(library, 23)
    assert {first, second} <= set(snapshot(tmp_path).values())


def test_a_lost_original_is_reported(command, tmp_path):
    build_old_ccpi(tmp_path, 23)
    run(command, tmp_path)
    (tmp_path / "libcilregcuda-original.so").unlink()
    check_refused(tmp_path, "reinstall CCPi", command, tmp_path)
    check_refused(tmp_path, "reinstall CCPi", command, "--undo", tmp_path)


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_a_linked_file_in_a_package_cache_stays_as_it_is(command, link, tmp_path):
    cached = build_old_ccpi(tmp_path / "cache", 23)
    before, library = cached.read_bytes(), tmp_path / "libcilregcuda.so"
    link(cached, library)
    run(command, library)
    assert runs_on_recore(library, 23) and cached.read_bytes() == before
    run(command, "--undo", library)
    assert library.is_symlink() == (link is os.symlink) and library.read_bytes() == before


def test_the_file_behind_a_link_is_reported_and_can_follow(command, tmp_path):
    file = build_old_ccpi(tmp_path / "it's here", 23)
    link = link_to(file, tmp_path / "environment")
    files = snapshot(tmp_path)
    for action in [], ["--check"]:
        done = attempt(command, *action, link)
        assert done.returncode == 0 and f"{file}, which is NOT upgraded" in done.stderr
    assert runs_on_recore(link, 23) and not runs_on_recore(file, 23)

    run(command, *shlex.split(done.stderr.rpartition("recore-upgrade-ccpi")[2]))
    assert runs_on_recore(link, 23) and runs_on_recore(file, 23)
    assert attempt(command, "--check", link).stderr == ""
    run(command, "--undo", tmp_path)
    assert snapshot(tmp_path) == files


def test_a_versioned_file_behind_a_link_is_reported(command, tmp_path):
    file = build_old_ccpi(tmp_path, 23).rename(tmp_path / "libcilregcuda.so.1")
    link = link_to(file, tmp_path)
    assert f"{file}, which is NOT upgraded" in attempt(command, tmp_path).stderr
    assert runs_on_recore(link, 23) and not runs_on_recore(file, 23)


@pytest.mark.parametrize(
    "given", ["", "real"], ids=["all in the search", "links in the environment"]
)
def test_a_file_and_its_links_are_one_toolkit(command, given, tmp_path):
    file = build_old_ccpi(tmp_path / "real", 23)
    middle = link_to(file, tmp_path / "middle")
    outer = link_to(middle, tmp_path / SITE / "ccpi/filters")
    files = snapshot(tmp_path)
    done = attempt(command, tmp_path / given, CONDA_PREFIX=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert all(runs_on_recore(library, 23) for library in (file, middle, outer))
    run(command, "--undo", tmp_path / given, CONDA_PREFIX=tmp_path)
    assert snapshot(tmp_path) == files


def test_undo_gives_a_working_library_where_the_link_would_not(command, tmp_path):
    file = build_old_ccpi(tmp_path / "real", 23)
    link = link_to(file, tmp_path / "environment")
    run(command, tmp_path)
    run(command, "--undo", link)
    assert not runs_on_recore(link, 23) and runs_on_recore(file, 23)


def upgrade_as_release_1_0(library, prefix):
    """Its stand-in had FGP alone. It kept a link itself as the old library."""
    folder, copy = library.parent, library.parent / "libcilregcuda-recore"
    original = library.rename(folder / "libcilregcuda-original.so")
    copy.mkdir()
    librecore = shutil.copy(prefix / "lib/librecore.so.1", copy)
    # The linker records the soname, which the real old library shares with its stand-in.
    needed = ["-Wl,--no-as-needed", f"-L{folder}", "-l:libcilregcuda-original.so", librecore]
    kept = original.rename(folder / "kept")
    run("cc", "-shared", "-xc", "/dev/null", "-o", original)
    search = f"-Wl,--disable-new-dtags,-rpath,$ORIGIN/{copy.name}:$ORIGIN"
    run("cc", "-shared", "-fPIC", CALLERS / "stand_in_1_0.c", *needed, search, "-o", library)
    kept.replace(original)


@pytest.mark.parametrize("linked", [False, True], ids=["file", "link"])
@pytest.mark.parametrize("upgrade_again", [False, True], ids=["back", "on"])
def test_after_release_1_0_it_can_go_on_or_back(command, prefix, linked, upgrade_again, tmp_path):
    real = [build_old_ccpi(tmp_path / "real", 23, *flags) for flags in (["-DCPU"], ["-DNO_GPU"])]
    cpu, gpu = [link_to(file, tmp_path / "environment") for file in real] if linked else real
    files = snapshot(tmp_path)
    upgrade_as_release_1_0(gpu, prefix)
    assert runs_on_recore(gpu, 23)
    check_refused(tmp_path, f"{CPU} is not upgraded", command, "--check", gpu)
    if upgrade_again:
        run(command, tmp_path)
        assert all(runs_on_recore(library, 23) for library in (cpu, gpu, *real))
        assert "TGV_GPU_main" in run("nm", "--dynamic", gpu)
        assert not list(tmp_path.rglob("libcilregcuda-recore"))
    run(command, "--undo", tmp_path if upgrade_again else gpu)
    assert snapshot(tmp_path) == files


def test_the_toolkit_outlives_recore_and_may_move(prefix, tmp_path):
    recore = shutil.copytree(prefix, tmp_path / "recore", symlinks=True)
    build_old_ccpi(tmp_path / "ccpi", 23)
    run(recore / "bin/recore-upgrade-ccpi", tmp_path / "ccpi")
    shutil.rmtree(recore)
    assert runs_on_recore((tmp_path / "ccpi").rename(tmp_path / "moved") / "libcilregcuda.so", 23)


def test_two_runs_at_once(command, tmp_path):
    library = build_old_ccpi(tmp_path, 23)
    runs = [subprocess.Popen([command, library]) for _ in range(2)]
    assert [process.wait() for process in runs] == [0, 0]
    assert runs_on_recore(library, 23)


# Runs the command, and dies without any clean-up just before its nth rename or removal.
DIE_AT = """
import os, runpy, sys
left = int(sys.argv.pop(1))
def count(event, arguments):
    global left
    left -= event == "os.rename" or event in ("os.remove", "os.rmdir") and os.path.exists(arguments[0])
    if left < 0:
        os._exit(9)
sys.addaudithook(count)
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


@pytest.mark.parametrize("has_gpu_library", [False, True], ids=["one library", "two"])
@pytest.mark.parametrize("action", [[], ["--undo"]], ids=["upgrade", "undo"])
def test_cut_off_anywhere_it_can_go_on_or_back(command, action, has_gpu_library, tmp_path):
    clean, start, folder, copy = (tmp_path / name for name in ("clean", "start", "ccpi", "copy"))
    names = [build_old_ccpi(clean, 23, "-DCPU").name]
    if has_gpu_library:
        names.append(build_old_ccpi(clean, 23).name)
    shutil.copytree(clean, start)
    if action:
        run(command, start)
    seen = []
    for changes in itertools.count():
        shutil.copytree(start, folder, copy_function=os.link)
        done = attempt(sys.executable, "-B", "-c", DIE_AT, changes, command, *action, folder)
        if done.returncode != 9:
            break
        if snapshot(folder) not in seen:
            seen.append(snapshot(folder))
            for name in CPU, GPU:
                if name in names or (folder / name).exists():
                    assert use(folder / name, 23)["statuses"] == [0, 0]
            run(command, shutil.copytree(folder, copy, copy_function=os.link))
            assert all(runs_on_recore(copy / name, 23) for name in names)
            shutil.rmtree(copy)
            run(command, "--undo", folder)
            assert snapshot(folder) == snapshot(clean)
        shutil.rmtree(folder)
    assert done.returncode == 0 and len(seen) > 3
