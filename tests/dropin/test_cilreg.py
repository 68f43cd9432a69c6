"""The 25 entry points of CCPi 23's stand-ins, as installed. The Rust tests have the arithmetic."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
from entry_points import DENOISERS, UNTOUCHED, Library, noise, ordinary_results, samples, untouched
from numpy.testing import assert_allclose as assert_near
from support import CALLERS, WARNINGS, attempt, linking_recore, run

RECORDED = Path(__file__).with_name("cilreg_original.txt")
IMAGE, VOLUME = noise(12, 17), noise(4, 6, 7)
each_denoiser = pytest.mark.parametrize("method", DENOISERS)


@pytest.fixture(scope="module")
def folder(prefix):
    return prefix / "lib/recore/ccpi/23"


@pytest.fixture(scope="module")
def cpu(folder):
    return Library(folder, gpu=False)


@pytest.fixture(scope="module")
def gpu(folder):
    return Library(folder, gpu=True)


@pytest.fixture(params=["cpu", "gpu"])
def library(request):
    return request.getfixturevalue(request.param)


def assert_close(found, wanted, tolerance=2e-5):
    assert_near(found, wanted, rtol=0, atol=tolerance, equal_nan=False)


def assert_same(found, wanted):
    assert_close(found, wanted, tolerance=0)


def assert_apart(one, other):
    assert np.abs(one - other).max() > 1e-3


def assert_refused(status, symbol, reason, outputs, capfd):
    assert status == -1
    printed = capfd.readouterr()
    assert not printed.out and re.fullmatch(f"recore: {symbol}: .*{reason}.*\n", printed.err)
    assert all((output == UNTOUCHED).all() for output in outputs if output is not None)


def test_the_libraries_define_what_their_headers_declare_and_need_only_librecore(folder):
    toolkits = set()
    for name in "cilreg", "cilregcuda":
        library, header = folder / f"lib{name}.so", (folder / f"{name}.h").read_text()
        declared = set(re.findall(r"^(?:int|float) (\w+)\(", header, re.MULTILINE))
        declared |= set(re.findall(r"#define \w+_main (\w+)", header))
        assert set(re.findall(r" T (\w+)", run("nm", "--dynamic", library))) == declared
        needed = re.findall(r"Shared library: \[(.*)\]", run("readelf", "--dynamic", library))
        assert needed == ["librecore.so.1", "libc.so.6"]
        toolkits |= {symbol for symbol in declared if not symbol.startswith("recore_")}
    assert len(toolkits) == 25


@pytest.mark.parametrize("compiler", [("cc", "-xc", "-std=c99"), ("c++", "-xc++", "-std=c++03")])
def test_the_old_header_names_compile_together(folder, compiler):
    headers = sorted(folder.glob("*.h"))
    assert len(headers) == 25
    includes = [f"-include{header}" for header in headers]
    run(*compiler, *WARNINGS, "-pedantic", "-fsyntax-only", *includes, "/dev/null")


def test_a_caller_of_the_forms_without_gpu_device(prefix, folder, tmp_path):
    """librecore's own TV_FGP_GPU_main comes first, as in Octave after a CPU function has run."""
    linking = ["-Wl,--no-as-needed", *linking_recore(prefix)]
    linking += [f"-L{folder}", "-lcilreg", "-lcilregcuda", f"-Wl,-rpath,{folder}"]
    source = CALLERS / "without_gpu_device.cpp"
    run("c++", *WARNINGS, f"-I{folder}", source, *linking, "-o", tmp_path / "caller")
    assert run(tmp_path / "caller") == "10 agree\n"


def test_ordinary_results_are_the_originals(library):
    lines = (line.split(": ") for line in RECORDED.read_text().splitlines() if line[0] != "#")
    recorded = {method: np.array(values.split(), float) for method, values in lines}
    for method, arrays in ordinary_results(library):
        found = np.concatenate([samples(array) for array in arrays])
        assert_near(found, recorded[method], rtol=0, atol=5e-5, err_msg=method)


# Where the two libraries differ


@pytest.mark.parametrize("method", ["fgp", "pd", "dtv"])
def test_on_the_cpu_only_a_nonneg_of_1_clamps(library, method):
    free, clamped, other = (library.denoise(method, IMAGE, nonneg=it)[0] for it in (0, 1, 2))
    assert_apart(free, clamped)
    assert_same(other, clamped if library.gpu else free)


@pytest.mark.parametrize("method", ["fgp", "pd", "dtv", "sb"])
def test_for_sb_only_a_method_of_1_is_anisotropic(library, method):
    isotropic, anisotropic, other = (
        library.denoise(method, IMAGE, aniso=it)[0] for it in (0, 1, 2)
    )
    assert_same(other, isotropic if method == "sb" else anisotropic)


def test_on_the_gpu_a_check_changes_the_result_of_pd(library):
    plain, checked = (library.denoise("pd", IMAGE, epsil=it)[0] for it in (0.0, 1e-9))
    (assert_apart if library.gpu else assert_close)(plain, checked)


def test_on_the_gpu_patches_must_be_further_apart(library):
    weights = library.patch_select(IMAGE * 1e-5, h=1e-5)[3]
    assert (weights == 0).all() if library.gpu else (weights > 0).all()


# The denoisers


@each_denoiser
def test_infovector_has_the_loops_index_and_the_last_change(library, method):
    assert library.denoise(method, IMAGE)[1].tolist() == [12, 0]
    index, change = library.denoise(method, IMAGE, n=100, epsil=10.0)[1]
    assert index == 15 and 0 < change < 10


@each_denoiser
def test_a_negative_epsil_is_checked_but_never_met(library, method):
    negative, tiny = (library.denoise(method, IMAGE, n=30, epsil=it) for it in (-1.0, 1e-12))
    assert_same(negative[0], tiny[0])
    assert negative[1].tolist() == tiny[1].tolist() and tiny[1][1] > 0
    assert library.denoise(method, 0 * IMAGE, n=30, epsil=-1.0)[1].tolist() == [30, 0]


@each_denoiser
def test_a_black_image_stops(library, method):
    output, info = library.denoise(method, 0 * IMAGE, n=100, epsil=1e-4)
    assert info.tolist() == [15, 0] and not output.any()


@pytest.mark.parametrize("method", ["fgp", "dtv"])
def test_the_first_check_compares_with_zeros(library, method):
    assert_close(library.denoise(method, IMAGE, n=3, epsil=1e-9)[1], [3, 1])


@pytest.mark.parametrize("method", ["fgp", "dtv", "pd", "sb"])
@pytest.mark.parametrize("nothing", [{"lam": 0.0}, {"n": 0}], ids=["lambda 0", "no iterations"])
def test_with_nothing_to_do_the_output_is_the_input(library, method, nothing):
    output, info = library.denoise(method, IMAGE, **nothing)
    assert_same(output, IMAGE)
    assert info.tolist() == [0, 0]


@each_denoiser
def test_a_side_of_1(library, method):
    line = noise(1, 40)
    level = {"reference": np.zeros(40, "f4")} if method == "dtv" else {}
    row, column = (library.denoise(method, it, **level)[0] for it in (line, line.T))
    assert_close(row, column.T)
    assert_apart(row, line)
    assert_close(library.denoise(method, line[:, :1])[0], line[:, :1])


@each_denoiser
def test_dimz_0_a_null_infovector_and_in_place(library, method):
    wanted, image = library.denoise(method, IMAGE)[0], IMAGE.copy()
    library.denoise(method, image, output=image, info=None, dimZ=0)
    assert_same(image, wanted)


def test_tgv_on_slices_that_are_not_square(library):
    turned = np.ascontiguousarray(VOLUME.swapaxes(1, 2))
    assert_close(
        library.denoise("tgv", turned)[0].swapaxes(1, 2), library.denoise("tgv", VOLUME)[0]
    )


def test_ndf_steps_all_pixels_at_once(library):
    around = np.pad(IMAGE, 1, mode="reflect")
    inflow = around[:-2, 1:-1] + around[2:, 1:-1] + around[1:-1, :-2] + around[1:-1, 2:] - 4 * IMAGE
    # Linear diffusion takes any penalty.
    output, _ = library.denoise("ndf", IMAGE, lam=1.0, sigma=0.0, n=1, tau=0.2, penalty=0)
    assert_close(output, IMAGE + 0.2 * inflow)


def test_an_edge_scale_of_0(library):
    assert_close(library.denoise("diff4", IMAGE, sigma=0.0)[0], IMAGE)
    without_edges = library.denoise("dtv", IMAGE, eta=0.0, reference=0 * IMAGE)[0]
    assert_close(without_edges, library.denoise("fgp", IMAGE)[0])


def test_a_small_lipschitz_is_accepted(library):
    assert np.isfinite(library.denoise("pd", IMAGE, lipschitz=0.1)[0]).all()


@each_denoiser
def test_bad_arguments_are_refused_in_one_line(library, method, capfd):
    faults = [
        ("lam", -1.0, "lambda"),
        ("lam", float("nan"), "lambda"),
        ("n", -1, "iter"),
        ("epsil", float("nan"), "tolerance"),
        ("dimX", -3, "is -3"),
        ("dimY", 0, "is 0"),
        ("input", None, "nput.*null"),
        ("output", None, "utput.*null"),
        ("reference", None, "reference"),
        ("penalty", 6, "penalty"),
        ("lipschitz", 0.0, "lipschitz"),
        ("device", -7, "device is -7"),
    ]
    for name, value, reason in faults:
        arguments = library.arguments(method, IMAGE)
        if name in arguments:
            status = library.attempt(method, arguments | {name: value})
            outputs = arguments["output"], arguments["info"]
            assert_refused(status, library.symbol(method), reason, outputs, capfd)
    assert_apart(library.denoise(method, IMAGE)[0], IMAGE)


@pytest.mark.parametrize("lam", [None, -IMAGE, np.nan * IMAGE], ids=["null", "negative", "NaN"])
def test_a_bad_lambda_for_each_pixel_is_refused(cpu, lam, capfd):
    arguments = cpu.arguments("rof", IMAGE, lam=lam)
    status = cpu.attempt("rof", arguments)
    assert_refused(status, "TV_ROF_CPU_main", "lambda", [arguments["output"]], capfd)


# The other methods


def nearest_values(image, search, neighbours):
    """The weights for patches of one pixel, with h = 1."""
    weights = np.zeros((neighbours, *image.shape))
    for at in np.ndindex(image.shape):
        window = image[tuple(slice(max(0, i - search), i + search + 1) for i in at)]
        best = np.exp(-np.sort((window - image[at]).ravel() ** 2))[1 : neighbours + 1]
        weights[(slice(len(best)), *at)] = best
    return weights


@pytest.mark.parametrize(("search", "neighbours"), [(1, 12), (2, 3), (14, 3)])
def test_patch_select_with_any_sides_and_windows(library, search, neighbours):
    for shape in [(12, 17), (1, 17)] + [(4, 6, 7)] * (not library.gpu):
        # No two pixels are so alike as to be left out.
        image = np.float32(noise(*shape).argsort(axis=None).reshape(shape) / 50)
        *index, weights = library.patch_select(
            image, search=search, radius=0, neighbours=neighbours, h=1.0
        )
        assert_close(weights, nearest_values(image, search, neighbours))
        chosen = image[tuple(index[: image.ndim][::-1])]
        assert_close(weights, np.exp(-((chosen - image) ** 2)) * (weights > 0))


@pytest.mark.parametrize("name", ["search", "radius", "neighbours"])
def test_patch_select_refuses_a_negative_count(library, name, capfd):
    status, tables = library.attempt_patch_select(IMAGE, **{name: -1})
    assert_refused(status, "PatchSelect_.PU_main", "is -1", tables, capfd)


def sweeps(image, tables, lam):
    """Two iterations of non-local TV, in memory order."""
    result = image.astype(float)
    for at in 2 * list(np.ndindex(image.shape)):
        *index, weights = (table[(slice(None), *at)] for table in tables)
        values = result[tuple(index[: image.ndim][::-1])]
        pull = 2 * lam / (np.sqrt(weights @ (values - result[at]) ** 2) + 1e-9)
        result[at] = (image[at] + pull * (weights @ values)) / (1 + pull * weights.sum())
    return result


@pytest.mark.parametrize("image", [IMAGE, VOLUME], ids=["2D", "3D"])
def test_nltv_goes_in_memory_order_and_swaps_only_in_2d(cpu, image):
    x, y, z, weights = tables = cpu.patch_select(image, search=2)
    wanted, copy = sweeps(image, tables, 0.1), image.copy()
    assert_close(cpu.nltv(image, tables, switch=2), wanted)
    assert_close(
        cpu.nltv(image, (y, x, z, weights) if image.ndim == 2 else tables, switch=1), wanted
    )
    assert_close(cpu.nltv(copy, tables, output=copy), wanted)
    assert_same(cpu.nltv(image, tables, lam=0.0), image)


def test_nltv_refuses_an_index_outside_the_image(cpu, capfd):
    output, symbol = untouched(*IMAGE.shape), "Nonlocal_TV_CPU_main"
    status = cpu.call(symbol, IMAGE, output, *cpu.patch_select(IMAGE), 17, 12, 0, 4, 0.1, 2, 1)
    assert_refused(status, symbol, "", [output], capfd)


def test_tnv_starts_from_zeros_silently(cpu, capfd):
    assert_same(cpu.tnv(VOLUME, start=np.nan, tolerance=-1.0), cpu.tnv(VOLUME))
    assert_same(cpu.tnv(IMAGE), cpu.tnv(IMAGE[None])[0])
    assert capfd.readouterr() == ("", "")


def test_the_energy_of_millions_of_pixels_keeps_its_digits(cpu):
    image = np.full((2000, 2500), 0.1, "f4")
    assert cpu.energy(image, 0 * image, 1)[0] == pytest.approx(0.01 * image.size, rel=2e-5)


def test_the_energy_refuses_what_it_cannot_compute(cpu, capfd):
    energy = untouched(1)
    for *arguments, reason in (
        (IMAGE, energy, 0.1, 3, "type"),
        (None, energy, 0.1, 1, "U0"),
        (IMAGE, None, 0.1, 1, "energy"),
        (IMAGE, energy, -0.1, 1, "lambda"),
    ):
        status = cpu.call("TV_energy2D", IMAGE, *arguments, 17, 12)
        assert_refused(status, "TV_energy2D", reason, [energy], capfd)
    assert cpu.energy(IMAGE, None, 2) == cpu.energy(IMAGE, IMAGE, 1)


def test_resizing_one_row(cpu):
    assert_close(cpu.scale(np.float32([[1, 5]]), 2, 4), [[1, 2, 3, 4]] * 2)


# Where the work runs

RUN_AND_COUNT = """
import os, pathlib, sys
from entry_points import Library, noise
library = Library(pathlib.Path(sys.argv[1]), gpu=sys.argv[2] == "gpu")
before = len(os.listdir("/proc/self/task"))
library.denoise("rof", noise(600, 600))
workers = len(os.listdir("/proc/self/task")) - before
print(1 + workers, library.functions.recore_num_threads())
"""


def run_in_child(folder, side, **environment):
    unset = dict.fromkeys(["RECORE_BACKEND", "RECORE_NUM_THREADS", "OMP_NUM_THREADS"], "")
    command = sys.executable, "-B", "-c", RUN_AND_COUNT, folder, side
    return attempt(*command, cwd=Path(__file__).parent, **unset | environment)


def test_a_cpu_function_follows_omp_num_threads_and_other_callers_do_not(folder):
    def threads(**environment):
        return run_in_child(folder, "cpu", **environment).stdout.split()

    _, default = threads()
    assert threads(OMP_NUM_THREADS=1) == ["1", default]
    assert threads(OMP_NUM_THREADS="5,2") == ["5", default]
    assert threads(OMP_NUM_THREADS="many") == [default, default]
    assert threads(OMP_NUM_THREADS=5, RECORE_NUM_THREADS=3) == ["3", "3"]


@pytest.fixture(scope="module")
def driver_folder(prefix, tmp_path_factory):
    """Has a CUDA driver that says when it is started, and then finds no GPU."""
    folder, librecore = tmp_path_factory.mktemp("driver"), prefix / "lib/librecore.so"
    names = set(re.findall(rb"(cu[A-Z]\w+)\0", librecore.read_bytes())) - {b"cuInit"}
    source = '#include <stdio.h>\nint cuInit(void) { puts("started"); return 100; }\n'
    source += "".join(f"int {name.decode()}(void) {{ return 3; }}\n" for name in names)
    (folder / "driver.c").write_text(source)
    run("cc", "-shared", "-fPIC", "driver.c", "-o", "libcuda.so.1", cwd=folder)
    return folder


@pytest.mark.parametrize(
    ("side", "backend", "starts"),
    [("cpu", "", False), ("cpu", "auto", True), ("gpu", "", True), ("gpu", "cpu", False)],
)
def test_a_cpu_function_starts_cuda_only_if_allowed(folder, driver_folder, side, backend, starts):
    done = run_in_child(folder, side, RECORE_BACKEND=backend, LD_LIBRARY_PATH=driver_folder)
    assert done.returncode == 0 and ("started" in done.stdout) == starts
