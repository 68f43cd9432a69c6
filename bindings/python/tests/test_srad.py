import numpy as np
import pytest

from helpers import assert_close, assert_same
from recore import srad


@pytest.fixture
def speckled(rng):
    scene = np.where(np.arange(60) < 30, 20, 100) * np.ones((40, 1))
    return (scene * rng.gamma(30, 1 / 30, scene.shape)).astype(np.float32)


def test_speckle_goes_and_the_edge_stays(package, speckled):
    result = package.get(srad(package.put(speckled), roi=np.s_[:, 35:]))
    assert result[:, 35:].std() < speckled[:, 35:].std() / 4
    assert result[:, 31].mean() - result[:, 28].mean() > 60
    assert_close(result, srad(speckled, roi=np.s_[:, 35:], backend="cpu"))


def test_the_region_is_rows_then_columns(speckled):
    # With no speckle in the region, nothing diffuses.
    speckled[5:10, 40:55] = 100
    for roi in np.s_[5:10, 40:55], np.s_[-35:-30, -20:-5]:
        assert_close(srad(speckled, 3, roi=roi), speckled)
    for roi in np.s_[5:11, 40:55], np.s_[5:10, 39:55]:
        assert np.abs(srad(speckled, 3, roi=roi) - speckled).max() > 0.01


def test_the_time_step_scales_one_iteration(speckled):
    half, quarter = (srad(speckled, 1, time_step=step) - speckled for step in (0.5, 0.25))
    assert np.abs(half).max() > 1
    assert_close(half, 2 * quarter, 1e-4)


def test_log_scale_filters_the_exponential(speckled):
    expected = 255 * np.log(srad(np.exp(speckled / 255), 10))
    assert_close(srad(speckled, 10, log_scale=255), expected, 1e-4)


def test_channels_are_filtered_separately(package, speckled):
    planes = [speckled, speckled[::-1] ** 2, speckled[:, ::-1]]
    result = package.get(srad(package.put(np.stack(planes, -1)), 5, channel_axis=-1))
    for channel, plane in enumerate(planes):
        assert_close(result[..., channel], srad(plane, 5))


def test_a_batch_in_place_but_not_shifted(speckled):
    stack = np.stack([speckled] * 3)
    with pytest.raises(ValueError, match="out overlaps image"):
        srad(stack[:2], 5, batch_axis=0, out=stack[1:])
    srad(stack, 5, batch_axis=0, out=stack)
    assert_same(stack[2], srad(speckled, 5))


@pytest.mark.parametrize("pixel", [-1, np.nan, np.inf])
def test_bad_pixels_are_refused(package, speckled, pixel):
    speckled[3, 4] = pixel
    with pytest.raises(ValueError, match="negative|finite"):
        srad(package.put(speckled))


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"time_step": 2}, ValueError, "time_step is 2"),
        ({"num_iter": -1}, ValueError, "num_iter is -1"),
        ({"roi": np.s_[0:41, :]}, ValueError, "roi is outside.*40 rows"),
        ({"roi": np.s_[:, 5:5]}, ValueError, "one or more adjacent columns"),
        ({"roi": np.s_[::2, :]}, ValueError, "one or more adjacent rows"),
        ({"roi": (0, 10, 0, 10)}, TypeError, "two slices"),
    ],
)
def test_a_bad_setting_is_named(speckled, settings, error, message):
    with pytest.raises(error, match=message):
        srad(speckled, **settings)


def test_a_volume_is_refused():
    with pytest.raises(ValueError, match="rank 3.*channel_axis"):
        srad(np.ones((8, 9, 3)))


def test_a_misleading_region_is_warned_of(package, speckled):
    with pytest.warns(UserWarning, match='roi="auto"'):
        whole = package.get(srad(package.put(speckled), 5))
    speckled[:9, :9] = 0
    with pytest.warns(UserWarning, match="roi is black"):
        srad(package.put(speckled), 5, roi=np.s_[:8, :8])
    assert np.isfinite(whole).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("settings", [{"roi": "auto"}, {"looks": 30}])
def test_the_speckle_is_found_or_given(package, speckled, settings):
    result = package.get(srad(package.put(np.pad(speckled, 12)), **settings))[12:-12, 12:-12]
    assert result[5:-5, 35:55].std() < speckled[:, 35:].std() / 3
    assert result[:, 31].mean() - result[:, 28].mean() > 60


def test_the_edge_of_a_mask_is_that_of_the_image(package, speckled):
    paddings = ((2, 5), (7, 0)), ((7, 0), (3, 4))
    stack = np.stack([np.pad(speckled, it, constant_values=np.nan) for it in paddings], -1)
    mask, want = ~np.isnan(stack), srad(speckled, 9, roi=np.s_[:, :])
    options = {"roi": np.s_[:, :], "batch_axis": -1}
    result = package.get(srad(package.put(stack), 9, mask=package.put(mask), **options))
    shared = srad(stack[..., [1, 1]], 9, mask=mask[..., 1], **options)
    for got in result[2:-5, 7:, 0], result[7:, 3:-4, 1], shared[7:, 3:-4, 1]:
        assert_close(got, want, 1e-4)
    assert_same(np.isnan(result), ~mask)
    with pytest.raises(ValueError, match=r"mask has shape \(67, 47\)"):
        srad(stack, mask=mask[..., 0].T, **options)


def test_decibels_filter_the_intensity(package, speckled):
    levels = 10 * np.log10(speckled) - 30
    result = package.get(srad(package.put(levels), 9, looks=30, decibels=True))
    assert_close(result, 10 * np.log10(srad(speckled, 9, looks=30)) - 30, 1e-4)
    with pytest.raises(ValueError, match="decibels"):
        srad(package.put(levels), looks=30)
