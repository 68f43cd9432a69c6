"""recore.regularisers: each method gives what the library does, with tv_denoise's conventions."""

import warnings

import numpy as np
import pytest

from helpers import assert_close, assert_same, misaligned, tv_objective
from recore import _abi, _streaming
from recore import regularisers as reg

# Each takes the noise's level, and a guide that most do not use.
STENCILS = {
    "rof": lambda image, level, guide, **more: reg.rof_denoise(image, level, **more),
    "rof with weights": lambda image, level, guide, **more: reg.rof_denoise(image, guide, **more),
    "pd": lambda image, level, guide, **more: reg.pd_denoise(image, level, **more),
    "sb": lambda image, level, guide, **more: reg.sb_denoise(image, level, **more),
    "tgv": lambda image, level, guide, **more: reg.tgv_denoise(image, level, **more),
    "llt": lambda image, level, guide, **more: reg.llt_denoise(image, level, **more),
    "ndf": lambda image, level, guide, **more: reg.ndf_denoise(image, level, **more),
    "diff4": lambda image, level, guide, **more: reg.diff4_denoise(image, sigma=level, **more),
    "dtv": lambda image, level, guide, **more: reg.dtv_denoise(
        image, level, reference=guide, **more
    ),
}
ALL = STENCILS | {
    "nltv": lambda image, level, guide, **more: reg.nltv_denoise(image, level, **more),
    "tnv": lambda image, level, guide, **more: reg.tnv_denoise(
        image, level / 2, channel_axis=0, **more
    ),
}
stencils = pytest.mark.parametrize("method", STENCILS.values(), ids=STENCILS)
everything = pytest.mark.parametrize("method", ALL.values(), ids=ALL)
ONE_LEVEL = [name for name in ALL if name != "rof with weights"]


def in_c(name, image, *tables, **fields):
    options = _abi.METHOD_OPTIONS[name].from_buffer_copy(_abi.DEFAULTS[_abi.METHOD_OPTIONS[name]])
    for field, value in fields.items():
        assert hasattr(options, field)
        setattr(options, field, value.ctypes.data if isinstance(value, np.ndarray) else value)
    result, sides = np.empty_like(image), (*image.shape[::-1], 1)[:3]
    rest = (*tables[:4], *sides, tables[4], options) if tables else (*sides, options, None)
    function = getattr(_abi.library, f"recore_{name}_denoise")
    assert function(image.ctypes.data, result.ctypes.data, *rest) == 0
    return result


def scene(rng, shape):
    """A ramp with a step, and the same with noise of 0.05."""
    y, x = np.indices(shape)[-2:]
    clean = (0.2 + y / 100 + 0.4 * (x > shape[-1] // 2)).astype("f4")
    return clean, clean + rng.normal(0, 0.05, shape).astype("f4")


@pytest.mark.parametrize("shape", [(13, 18), (5, 7, 9)])
def test_each_argument_reaches_its_field(noise, shape):
    image, guide = noise(*shape), noise(*shape)
    flags, c_flags = {"isotropic": False, "nonnegative": True}, {"anisotropic": 1, "nonnegative": 1}
    step = {"time_step": 0.003}
    cases = [
        ("rof", guide, step, {"lambda_": 1, "weights": guide, **step}),
        ("rof", 0.1, step, step),
        ("pd", 0.1, {"lipschitz": 15, **flags}, {"lipschitz": 15, **c_flags}),
        ("sb", 0.1, {"isotropic": False}, {"anisotropic": 1}),
        ("tgv", 0.08, {"second_weight": 0.02}, {"lambda_": 0.04, "alpha1": 2, "alpha0": 0.5}),
        ("tgv", 0.04, {"lipschitz": 20}, {"lipschitz": 20}),
        ("llt", 0.1, {"second_weight": 0.2, **step}, {"lambda_llt": 0.2, **step}),
        ("diff4", 0.5, {"sigma": 0.3, **step}, {"sigma": 0.3, **step}),
        ("dtv", 0.1, {"reference": guide, **flags}, {"reference": guide, "eta": 0.1, **c_flags}),
        ("dtv", 0.1, {"reference": guide, "eta": 0.3}, {"reference": guide, "eta": 0.3}),
    ]
    for name, code in _abi.PENALTIES.items():
        cases.append(("ndf", 0.1, {"sigma": 0.3, "penalty": name}, {"sigma": 0.3, "penalty": code}))
    image -= 0.3
    for name, weight, arguments, fields in cases:
        result = getattr(reg, f"{name}_denoise")(image, weight, max_num_iter=7, **arguments)
        assert_same(result, in_c(name, image, **{"lambda_": weight, "iterations": 7, **fields}))


@pytest.mark.parametrize("name", ["rof", "pd", "sb", "tgv", "llt", "ndf", "diff4"])
def test_the_defaults_are_the_library_s(noise, name):
    image, level = noise(12, 15), {"llt": 0.03, "diff4": 0.05}.get(name, 0.04)
    assert_same(ALL[name](image, level, None), in_c(name, image))


@pytest.mark.parametrize("name", ONE_LEVEL)
@pytest.mark.parametrize("unit", [1, 65535])
def test_the_defaults_remove_noise_in_any_unit(rng, name, unit):
    clean, noisy = scene(rng, (3, 20, 24))
    result = ALL[name](noisy * unit, 0.05 * unit, clean * unit) / unit
    assert np.std(result - clean) < 0.03


@pytest.mark.parametrize("name", ["pd", "sb", "rof"])
def test_the_other_tv_methods_come_close_to_the_same_minimum(rng, name):
    _, noisy = scene(rng, (40, 44))
    best = tv_objective(reg.tv_denoise(noisy, 0.05, max_num_iter=500), noisy, 0.05)
    assert best <= tv_objective(ALL[name](noisy, 0.05, None), noisy, 0.05) < 1.1 * best


def test_what_the_methods_are_chosen_for(rng):
    clean, noisy = scene(rng, (40, 44))

    def error(result):
        return np.std((result - clean)[3:-3, 3:-3])

    assert error(reg.dtv_denoise(noisy, 0.1, reference=1 - clean, eta=0.01)) < error(
        reg.tv_denoise(noisy, 0.1)
    )
    weights = np.where(np.indices(noisy.shape)[0] < 20, 0, 0.05)
    result = reg.rof_denoise(noisy, weights)
    assert_same(result[:20], noisy[:20])
    assert np.std((result - clean)[20:]) < 0.025

    square = np.pad(np.ones((4, 4), "f4"), 8)
    square[0, 0] = 1
    assert_same(reg.ndf_denoise(square, 2, sigma=0.2, penalty="tukey"), square)
    assert reg.tv_denoise(square, 0.1)[8:12, 8:12].max() < 0.95

    colours = clean + rng.normal(0, 0.05, (6, *clean.shape))
    together = min(error(reg.tnv_denoise(colours, it, channel_axis=0)[0]) for it in (0.05, 0.1))
    assert together < min(error(reg.tv_denoise(colours[0], it)) for it in (0.05, 0.1, 0.2))


@everything
def test_every_kind_of_array(package, noise, method):
    image, guide = noise(3, 9, 11), noise(3, 9, 11)
    expected = method(image, 0.1, guide, max_num_iter=3)
    there, guide = package.put(image), package.put(guide)
    assert_close(package.get(method(there, 0.1, guide, max_num_iter=3)), expected, 1e-3)
    assert_same(package.get(there), image)
    assert method(there, 0.1, guide, max_num_iter=3, out=there) is there
    assert_close(package.get(there), expected, 1e-3)


@everything
def test_a_batch_in_any_layout_and_dtype(rng, method):
    image, guide = (rng.integers(0, 255, (3, 8, 2, 9)).astype(">u2") for _ in range(2))
    out, seen = np.empty(image.shape, order="F"), []
    method(image, 20, guide, max_num_iter=3, batch_axis=2, out=out, progress=seen.append)
    assert seen == sorted(seen) and seen[-1] == 1
    for at in np.s_[:, :, 0], np.s_[:, :, 1]:
        alone = method(image[at].astype("f4"), 20, guide[at].astype("f4"), max_num_iter=3)
        assert_close(out[at], alone)


@stencils
def test_the_stop_rule_of_each_channel(noise, method):
    image = noise(9, 10, 2)
    _, info = method(image, 0.1, image / 10, channel_axis=-1, tol=0.5, return_info=True)
    assert info.converged.tolist() == [True, True] and (info.num_iter < 30).all()


@pytest.mark.parametrize("name", ["pd", "dtv"])
@pytest.mark.parametrize("batch_axis", [None, 0])
def test_files_are_streamed(tmp_path, monkeypatch, noise, name, batch_axis):
    zarr = pytest.importorskip("zarr")
    monkeypatch.setattr(_streaming, "_LARGE_IMAGE", 10)
    image, guide, options = (
        noise(12, 9, 10),
        noise(12, 9, 10),
        {"batch_axis": batch_axis, "max_num_iter": 8},
    )
    stored = zarr.open_array(
        tmp_path / "a", mode="w", shape=image.shape, chunks=(1, 9, 10), dtype="f4"
    )
    stored[...] = image
    expected = ALL[name](image, 0.1, guide, **options)
    assert_close(ALL[name](stored, 0.1, guide, out=stored, **options)[...], expected)
    for job in "nltv", "tnv":
        with pytest.raises(TypeError, match=r"cannot stream: pass image\[\.\.\.\]"):
            ALL[job](stored, 0.1, None)
    with pytest.raises(TypeError, match="reference is a Zarr array.*memory map"):
        ALL["dtv"](image, 0.1, stored)


def test_a_mapped_image_may_be_its_own_reference_and_result(tmp_path, noise):
    image = np.memmap(tmp_path / "a", "f4", "w+", shape=(4, 9, 10))
    image[...] = noise(4, 9, 10)
    expected = reg.dtv_denoise(np.array(image), 0.1, reference=np.array(image), eta=1)
    assert_close(reg.dtv_denoise(image, 0.1, reference=image, eta=1, out=image), expected)


@stencils
def test_dask_leaves_no_seams(noise, method):
    da = pytest.importorskip("dask.array")
    image, guide = noise(90, 2, 85), noise(90, 2, 85)
    options = {"max_num_iter": 2, "channel_axis": 1, "backend": "cpu"}
    lazy = method(da.from_array(image, (15, 1, 20)), 0.3, da.from_array(guide, 50), **options)
    assert lazy.chunksize == (15, 1, 20)
    assert_same(lazy.compute(scheduler="sync"), method(image, 0.3, guide, **options))


def test_dask_refuses_at_once_what_it_cannot_do():
    da = pytest.importorskip("dask.array")
    with pytest.raises(ValueError, match="overlap by 1201 voxels.*Zarr array"):
        reg.llt_denoise(da.zeros((4000,) * 3, chunks=500), 0.1)
    small = da.zeros((40, 40), chunks=20)
    for bad, message in (
        ({"tol": 0.1}, "one chunk"),
        ({"out": small}, "lazy"),
        ({"tol": -1}, "tol is"),
    ):
        with pytest.raises((TypeError, ValueError), match=message):
            reg.sb_denoise(small, 0.1, **bad)


@pytest.mark.parametrize("shape", [(20, 24), (8, 10, 12)])
def test_strong_diffusion_gets_steps_that_are_stable(rng, shape):
    clean, noisy = scene(rng, shape)
    for result in (
        reg.ndf_denoise(noisy, 0.05, sigma=0.005),
        reg.ndf_denoise(noisy, 10, sigma=0.1, penalty="perona-malik"),
        reg.diff4_denoise(noisy, 5, sigma=0.05),
    ):
        assert np.std(result - clean) < 0.05


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("rof", {"time_step": 0.5}, "at most 0.05"),
        ("llt", {"time_step": 0}, "above 0"),
        ("ndf", {"time_step": 0.06}, "at most 0.0572"),
        ("ndf", {"sigma": 1e-7}, "pass max_num_iter"),
        ("ndf", {"penalty": "tukey"}, "needs sigma"),
        ("ndf", {"penalty": 1}, "one of huber"),
        ("diff4", {"time_step": 0.02}, "at most 0.0172"),
        ("pd", {"lipschitz": 8}, "at least 12 in 3D"),
        ("tgv", {"lipschitz": 8}, "at least 12 in 3D"),
        ("tgv", {"second_weight": np.nan}, "second_weight is nan"),
        ("sb", {"iterations": 5}, "sb_denoise.. got an unexpected keyword argument 'iterations'"),
        ("sb", {"max_num_iter": -1}, "max_num_iter is -1"),
        ("dtv", {}, r"reference has shape \(4, 4\)"),
        ("nltv", {"neighbours": (np.zeros((2, 1, 4, 4)), np.zeros((1, 4, 4)))}, "do not fit"),
    ],
)
def test_bad_arguments_are_named(noise, name, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ALL[name](noise(4, 4, 4), 0.1, noise(4, 4), **arguments)


def test_bad_weights_are_refused(noise):
    for value, message in (-1, "weight holds negative"), (np.nan, "weight holds NaN"):
        with pytest.raises(ValueError, match=message):
            reg.rof_denoise(noise(4, 4), np.full((4, 4), value))


@everything
def test_a_fill_value_is_refused_or_gives_no_nan(noise, method):
    refused = []
    for fill in 1e6, 1e10, 1e15, 1e20, 1e30, -3.4e38, np.nan:
        image = noise(2, 6, 7)
        image[0, 2:4, 3] = fill
        try:
            assert np.isfinite(method(image, 0.04, abs(image), max_num_iter=20)).all()
        except ValueError:
            refused.append(fill)
    assert 1e6 not in refused and -3.4e38 in refused and np.isnan(refused[-1])


@pytest.mark.parametrize("name", ONE_LEVEL)
def test_a_weight_for_other_units_gets_one_warning(rng, name):
    image = rng.integers(0, 255, (2, 6, 7), np.uint8)
    with pytest.warns(UserWarning, match="(weight|sigma)=.*255 times") as caught:
        ALL[name](image, 0.1, image, max_num_iter=1)
    assert [warning.filename for warning in caught] == [__file__]


def test_only_the_methods_that_ignore_tiny_gradients_warn_of_them(rng):
    clean, noisy = (1e-5 * it for it in scene(rng, (3, 20, 24)))
    for name in ONE_LEVEL:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            result = ALL[name](noisy, 5e-7, clean)
        assert len(caught) == (name in ("rof", "diff4"))
        assert caught or np.std(result - clean) < 3e-7


@pytest.mark.parametrize("shape", [(11, 14), (5, 6, 7)])
def test_neighbours_index_the_image_and_reach_the_library(package, noise, shape):
    image, near = noise(*shape), {"search_radius": 2, "patch_radius": 0}
    found = reg.patch_select(package.put(image), 0.5, num_neighbours=4, **near)
    assert found.weights.shape == (4, *shape)
    assert_close(found.weights, np.exp(-((image[tuple(found.indices)] - image) ** 2) / 0.25))
    x, y, z = (*(axis.ctypes.data for axis in found.indices[::-1]), None)[:3]
    expected = in_c("nltv", image, x, y, z, found.weights.ctypes.data, 4, lambda_=0.1)
    wide = found.indices.astype(int), found.weights.astype(float)
    assert_same(reg.nltv_denoise(image, 0.1, neighbours=wide), expected)
    assert_same(reg.nltv_denoise(image, 0.1, neighbours=tuple(map(misaligned, found))), expected)


def test_tnv_is_the_library_s_and_on_one_channel_is_tv(noise):
    image = noise(3, 9, 11)
    result, info = reg.tnv_denoise(
        image.transpose(1, 2, 0), 0.05, channel_axis=-1, tol=1e-3, return_info=True
    )
    assert_same(result.transpose(2, 0, 1), in_c("tnv", image, lambda_=0.05, tolerance=1e-3))
    assert info.converged and 0 < info.change < 1e-3
    alone = reg.tnv_denoise(image[:1], 0.05, channel_axis=0)
    assert_close(alone, reg.tv_denoise(image[:1], 0.1, max_num_iter=500), 2e-3)


def test_the_energy_and_resizing(package, noise):
    image, original = noise(4, 5, 6), noise(4, 5, 6)
    energy = reg.tv_energy(package.put(image), 0.3, original=package.put(original))
    assert energy == pytest.approx(2 * tv_objective(image, original, 0.3), 1e-5)
    y, x = np.indices((3, 5))
    resized = package.get(reg.resize(package.put(10 * y + x), (4, 8)))
    y, x = np.indices((4, 8))
    assert_close(resized, 5 * y + x / 2)
