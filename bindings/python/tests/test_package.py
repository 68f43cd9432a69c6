"""The package's names, its examples, and its agreement with the C header."""

import ast
import ctypes
import doctest
import graphlib
import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import recore
from helpers import assert_close
from recore import _abi, regularisers

TESTS = Path(__file__).resolve().parent
CHECKOUT = TESTS / "../../.."
in_checkout = pytest.mark.skipif(
    not (CHECKOUT / "Cargo.toml").exists(), reason="needs the source tree"
)
EVERYTHING = {name: getattr(it, name) for it in (recore, regularisers) for name in it.__all__}


def describe(name):
    thing = EVERYTHING[name]
    if thing is recore.RecoreError:
        return f"{name}({thing.__base__.__name__})"
    parameters = inspect.signature(thing).parameters.values()
    bare = [parameter.replace(annotation=parameter.empty) for parameter in parameters]
    return f"{name}{inspect.Signature(bare)}"


def python(*arguments, **environment):
    environment = {**os.environ, **environment}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def test_released_names_and_signatures_stay():
    """api.txt may gain names, keyword arguments and defaults. What a call does may not change."""
    assert [describe(name) for name in EVERYTHING] == (TESTS / "api.txt").read_text().splitlines()
    public = {name for name in vars(recore) if not name.startswith("_")}
    assert public - {"ccpi", "cil", "regularisers"} == set(recore.__all__)


@pytest.mark.parametrize("name", EVERYTHING)
def test_docstrings_name_every_parameter_and_their_examples_hold(name):
    thing = EVERYTHING[name]
    if "Parameters" in thing.__doc__:
        assert set(inspect.signature(thing).parameters) <= set(re.findall(r"\w+", thing.__doc__))
    names = {**EVERYTHING, "np": np}
    examples = doctest.DocTestParser().get_doctest(thing.__doc__, names, name, None, None)
    assert doctest.DocTestRunner().run(examples).failed == 0


@in_checkout
def test_the_manual_runs(tmp_path, monkeypatch, rng):
    needed = "skimage", "zarr", "xarray", "distributed", "dask.array"
    *_, da = map(pytest.importorskip, needed)
    snippets = re.findall(
        "```python\n(.*?)```", (CHECKOUT / "docs/python.md").read_text("utf-8"), re.DOTALL
    )
    monkeypatch.chdir(tmp_path)
    da.from_array(rng.integers(0, 4000, (80, 9, 9)), (40, 9, 9)).to_zarr("scan.zarr")
    names = {"__name__": "__main__"}
    for snippet in snippets:
        if "import cupy" not in snippet:
            exec(snippet, names)  # noqa: S102
    assert 1 < names["dimension"] < 2 < names["fit"].dimension < 3
    expected = recore.tv_denoise(da.from_zarr("scan.zarr").compute(), 500)
    for result in da.from_zarr("streamed.zarr"), da.from_zarr("denoised.zarr"), names["labelled"]:
        assert_close(np.asarray(result), expected)


@in_checkout
def test_the_page_on_the_solver_runs():
    clean = pytest.importorskip("skimage.data").chelsea()
    page, names = (CHECKOUT / "docs/solver.md").read_text("utf-8"), {}
    exec(re.search("```python\n(.*?)```", page, re.DOTALL)[1], names)  # noqa: S102
    assert np.std(names["colour"] - clean) < np.std(names["noisy"] - clean) / 2


@in_checkout
def test_the_page_on_regularisers_runs():
    page, names = (CHECKOUT / "docs/regularisers.md").read_text("utf-8"), {}
    exec(re.search("```python\n(.*?)```", page, re.DOTALL)[1], names)  # noqa: S102
    error = {name: np.std(names[name] - names["ramp"]) for name in ("noisy", "stairs", "smooth")}
    assert error["smooth"] < error["stairs"] < error["noisy"]


@in_checkout
@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_structs_and_constants_match_the_header():
    structs = {
        "recore_tv_options": _abi.TVOptions,
        "recore_tv_report": _abi.Report,
        "recore_tv_solve_options": _abi.TVSolveOptions,
        "recore_tv_solve_report": _abi.SolveReport,
        "recore_planes": _abi.Planes,
        "recore_blend_options": _abi.BlendOptions,
        "recore_srad_options": _abi.SRADOptions,
        "recore_box_options": _abi.BoxOptions,
        "recore_fractal_fit": _abi.Fit,
        **{f"recore_{name}_options": it for name, it in _abi.METHOD_OPTIONS.items()},
    }
    paths = {"lambda_": "lambda"}
    paths |= {name: f"placement.{name}" for name in ("backend", "device", "stream")}
    paths |= {name: f"progress.{name}" for name in ("callback", "user_data")}
    facts = {f"RECORE_BACKEND_{name.upper()}": code for name, code in _abi.BACKENDS.items()}
    for name in "INVALID_ARGUMENT", "OUT_OF_MEMORY", "BLEND_CONVERGE":
        facts[f"RECORE_{name}"] = getattr(_abi, name)
    for name, code in _abi.PENALTIES.items():
        facts[f"RECORE_NDF_{name.upper().replace('-', '_')}"] = code
    for c_name, struct in structs.items():
        facts[f"sizeof({c_name})"] = ctypes.sizeof(struct)
        for name, _ in (it for base in struct.__mro__ for it in vars(base).get("_fields_", [])):
            field = getattr(struct, name)
            path = paths.get(name, name) if issubclass(struct, _abi.Options) else name
            facts[f"offsetof({c_name}, {path})"] = field.offset
            facts[f"sizeof((({c_name} *)0)->{path})"] = field.size
    lines = [f'_Static_assert({fact} == {value}, "{fact}");' for fact, value in facts.items()]
    compiler = ["cc", "-fsyntax-only", "-include", CHECKOUT / "include/recore.h", "-xc", "-"]
    run = subprocess.run(
        compiler, input="\n".join(lines), capture_output=True, text=True, check=False
    )
    assert run.returncode == 0, run.stderr


def test_the_command_says_what_it_found_and_why_not():
    # An invalid index hides every GPU. An empty value would too, but compute-sanitizer drops it.
    lines = python("-m", "recore", CUDA_VISIBLE_DEVICES="-1", RECORE_NUM_THREADS="1").stdout
    assert re.match(rf"recore {recore.__version__} .*\ncpu:  yes, 1 thread\ncuda: no, \w+", lines)
    has_gpu = "cuda" in recore.available_backends()
    assert ("cuda: yes" in python("-m", "recore").stdout) == has_gpu


def test_a_missing_library_is_explained(tmp_path):
    run = python("-c", "import recore", RECORE_LIBRARY=str(tmp_path / "librecore.so"))
    assert re.search("ImportError: recore cannot load.*RECORE_LIBRARY", run.stderr)


def test_optional_packages_are_not_imported():
    script = "import recore, sys; recore.tv_denoise([1, 2], 1, backend='cpu'); print(*sys.modules)"
    modules = set(python("-c", script).stdout.split())
    assert "recore" in modules and not modules & {"cupy", "torch", "dask", "tqdm"}


def test_no_modules_import_each_other_in_a_circle():
    imports = {
        path.stem: {
            node.module or alias.name
            for node in ast.walk(ast.parse(path.read_bytes()))
            if isinstance(node, ast.ImportFrom) and node.level
            for alias in node.names
        }
        for path in Path(recore.__file__).parent.glob("*.py")
    }
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("_dask_stencil") < order.index("_tv")


def test_the_number_of_threads_can_be_set():
    default = recore.get_num_threads()
    recore.set_num_threads(default + 1)
    assert recore.get_num_threads() == default + 1
    recore.set_num_threads(None)
    assert recore.get_num_threads() == default
    with pytest.raises(ValueError, match="count is 0"):
        recore.set_num_threads(0)
