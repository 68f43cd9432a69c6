import numpy as np
import pytest

from helpers import assert_same
from recore import poisson_blend

MASK = np.pad(np.ones((10, 14), bool), 1)
OFFSET = (3, 9)
WINDOW = np.s_[3:15, 9:25]


@pytest.fixture
def scene(rng):
    """Source, dest and their blend. Dest is the source plus 50, but for a spot that it lacks."""
    dest = rng.integers(60, 150, (20, 30, 3), dtype=np.uint8)
    blended = dest.copy()
    blended[7:10, 14:19] += np.uint8([30, 60, 90])
    return blended[WINDOW] - 50, dest, blended


def test_the_source_keeps_its_gradients_and_takes_on_the_colours(package, scene):
    source, dest, mask = (package.put(array) for array in (*scene[:2], MASK))
    assert_same(package.get(poisson_blend(source, dest, mask, offset=OFFSET)), scene[2])
    assert_same(package.get(dest), scene[1])
    assert poisson_blend(source, dest, mask, offset=OFFSET, out=dest) is dest
    assert_same(package.get(dest), scene[2])


@pytest.mark.parametrize(
    ("view", "channel_axis"),
    [
        (lambda picture: picture[..., 1], -1),
        (lambda picture: picture[..., 1:2], -1),
        (lambda picture: picture[None, ..., 1], None),
        (lambda picture: picture[None], -1),
        (lambda picture: picture.transpose(2, 0, 1), 0),
        (lambda picture: picture.transpose(2, 0, 1)[None], 1),
    ],
    ids=["HW", "HW1", "1HW", "1HWC", "CHW", "1CHW"],
)
def test_grey_and_planar_pictures(package, scene, view, channel_axis):
    source, dest, mask = (package.put(array) for array in (view(scene[0]), view(scene[1]), MASK))
    for out in None, dest:
        settings = {"offset": OFFSET, "channel_axis": channel_axis, "out": out}
        assert_same(package.get(poisson_blend(source, dest, mask, **settings)), view(scene[2]))


def test_rgb_and_rgba_mix(package, scene):
    source, dest, blended = scene
    mask = package.put(MASK)

    def with_alpha(picture):
        return np.pad(picture, [(0, 0), (0, 0), (0, 1)], constant_values=9)

    result = poisson_blend(package.put(with_alpha(source)), package.put(dest), mask, offset=OFFSET)
    assert_same(package.get(result), blended)
    result = poisson_blend(package.put(source), package.put(with_alpha(dest)), mask, offset=OFFSET)
    expected = with_alpha(blended)
    expected[5:13, 11:23, 3] = 255
    assert_same(package.get(result), expected)


def test_without_a_mask_white_is_left_out(scene):
    source, dest, blended = scene
    source[~MASK] = 255
    assert_same(poisson_blend(source, dest, offset=OFFSET), blended)


def test_no_steps_paste_the_source_as_it_is(scene):
    source, dest, _ = scene
    result = poisson_blend(source, dest, MASK, offset=OFFSET, num_iter=0)
    assert_same(result[5:13, 11:23], source[2:-2, 2:-2])


def test_the_source_is_clipped_at_the_edges(scene):
    source, dest, blended = scene
    assert_same(poisson_blend(source, dest[4:, 10:], MASK, offset=(-1, -1)), blended[4:, 10:])
    assert_same(poisson_blend(source, dest, MASK, offset=(100, -100)), dest)


@pytest.mark.parametrize("value", [0.5, 256, -1, np.nan])
def test_nothing_is_rescaled_or_wrapped(package, scene, value):
    source = scene[0].astype(np.float32)
    source[0, 0, 0] = value
    with pytest.raises(ValueError, match="source (has values that are not whole|holds NaN)"):
        poisson_blend(package.put(source), package.put(scene[1]))


def test_wrong_shapes_are_named(scene):
    source, dest, _ = scene
    with pytest.raises(ValueError, match=r"mask has shape \(16, 12\).*\(12, 16\)"):
        poisson_blend(source, dest, MASK.T)
    with pytest.raises(ValueError, match="30 channels.*channel_axis"):
        poisson_blend(source, dest.transpose(2, 0, 1))
    with pytest.raises(ValueError, match="dest is grey"):
        poisson_blend(source, dest[..., 0])
    with pytest.raises(ValueError, match="a row and a column"):
        poisson_blend(source, dest, offset=(1, 2, 3))
    with pytest.raises(ValueError, match="tol is 0"):
        poisson_blend(source, dest, tol=0)
    with pytest.raises(TypeError, match="cannot hold 0 to 255"):
        poisson_blend(source, dest, out=np.empty(dest.shape, np.int8))


@pytest.mark.parametrize("axis", [0, -1])
def test_a_mask_may_have_three_equal_channels(package, scene, axis):
    source, dest = map(package.put, scene[:2])
    mask = package.put(np.stack([MASK * 255] * 3, axis))
    assert_same(package.get(poisson_blend(source, dest, mask, offset=OFFSET)), scene[2])
    with pytest.raises(ValueError, match="channels that differ"):
        poisson_blend(source, dest, package.put(np.stack([MASK, MASK, ~MASK], axis)))


def test_alpha_can_be_the_mask(package, scene):
    cut_out = np.dstack([scene[0] * MASK[..., None], 127 + MASK]).astype(np.uint8)
    source, dest = package.put(cut_out), package.put(scene[1])
    assert_same(package.get(poisson_blend(source, dest, "alpha", offset=OFFSET)), scene[2])
    with pytest.warns(UserWarning, match='mask="alpha"'):
        poisson_blend(source, dest)
    with pytest.raises(ValueError, match="not RGBA"):
        poisson_blend(dest, dest, "alpha")


def test_a_border_outside_fills_a_hole(package, scene):
    source, holed, blended = scene
    holed[WINDOW][MASK] = 0
    arrays = map(package.put, (source, holed, MASK))
    assert_same(package.get(poisson_blend(*arrays, offset=OFFSET, border="outside")), blended)


def test_mixed_gradients_keep_the_texture_under_a_flat_source(package, scene):
    arrays = [package.put(array) for array in (0 * scene[0], scene[1], MASK)]
    assert_same(package.get(poisson_blend(*arrays, offset=OFFSET, mode="mixed")), scene[1])
    with pytest.raises(ValueError, match="'normal' or 'mixed'"):
        poisson_blend(*arrays, mode="max")
