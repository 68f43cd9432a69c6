import itertools
import tracemalloc
import warnings

import numpy as np
import pytest

from helpers import assert_same, count_boxes
from recore import box_count, fit_box_counts, fractal_dimension

ROW, COLUMN = np.indices((128, 128))
TRIANGLE, LINE = ROW & COLUMN == 0, ROW == COLUMN


@pytest.mark.parametrize("shape", [(1,), (77,), (33, 70), (9, 40, 21), (5, 6, 17, 9)])
def test_counts_are_exact(package, noise, shape):
    grid = noise(*shape) < 0.05
    sides, counts = (package.get(array) for array in box_count(package.put(grid)))
    assert_same(counts, count_boxes(grid))
    assert_same(sides, 2 ** np.arange(len(counts)))


@pytest.mark.parametrize("value", [np.int16(256), np.int8(-128), np.float32(0.25), 1e-300])
def test_any_value_but_zero_is_set(package, value):
    counts = box_count(package.put(LINE * value)).counts
    assert_same(package.get(counts), count_boxes(LINE))


def test_known_dimensions(package):
    fit = fractal_dimension(package.put(TRIANGLE))
    assert fit == pytest.approx((np.log2(3), np.log(3**7), 1, 0, 1, 16), abs=1e-9)
    fit = fractal_dimension(package.put(LINE), min_side=4, max_side=64)
    assert (fit.dimension, fit.min_side, fit.max_side) == (1, 4, 64)


def test_a_batch_has_a_result_for_each_image(package):
    stack = package.put(np.stack([LINE, TRIANGLE], -1))
    out = package.put(np.zeros((2, 8), np.int64))
    assert box_count(stack, batch_axis=-1, out=out).counts is out
    assert_same(package.get(out), np.stack([count_boxes(LINE), count_boxes(TRIANGLE)]))
    assert fractal_dimension(stack, batch_axis=-1).dimension == pytest.approx([1, np.log2(3)])


@pytest.mark.parametrize("order", "CF")
def test_a_dense_grid_is_not_copied(order):
    grid = np.ones((1000, 2000), bool, order)
    tracemalloc.start()
    counts = box_count(grid).counts
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert counts[1] == 500 * 1000 and peak < grid.nbytes / 4


def test_what_cannot_be_fitted_is_explained():
    with pytest.raises(ValueError, match="empty"):
        fractal_dimension(np.zeros((64, 64)))
    with pytest.raises(ValueError, match="too few levels"):
        fractal_dimension(np.ones((2, 2)))
    with pytest.raises(ValueError, match="row of integers"):
        fit_box_counts([4.5, 2, 1])
    with pytest.raises(TypeError, match="must be int64"):
        box_count(LINE, out=np.zeros(8, np.uint64))


def least_counts(grid, sides, offsets, outline, crop):
    """By listing the box of every voxel, at every offset."""
    if outline:
        padded = np.pad(grid, 1)
        neighbours = [np.roll(padded, by, axis) for axis in range(grid.ndim) for by in (1, -1)]
        grid = (padded & ~np.all(neighbours, 0))[(slice(1, -1),) * grid.ndim]
    voxels = np.argwhere(grid)
    voxels -= voxels.min(0) * crop
    steps = np.array(list(itertools.product(range(offsets), repeat=grid.ndim)))
    return [
        min(len(np.unique((voxels + step * side // offsets) // side, axis=0)) for step in steps)
        for side in sides
    ]


BOXES = [([1, 3, 6, 50], 1, False, False), (None, 1, True, True), ([5, 2, 99], 2, True, True)]


@pytest.mark.parametrize(("sides", "offsets", "outline", "crop"), BOXES)
@pytest.mark.parametrize("shape", [(40,), (33, 70), (7, 12, 9)])
def test_any_boxes_are_exact(package, noise, shape, sides, offsets, outline, crop):
    grid = np.pad(noise(*shape) < 0.8, (3, 1))
    outline = outline and grid.ndim > 1
    options = {"sides": sides, "offsets": offsets, "outline": outline, "crop": crop}
    sides, counts = map(package.get, box_count(package.put(grid), **options))
    assert counts.tolist() == least_counts(grid, sides, offsets, outline, crop)


@pytest.mark.parametrize(("sides", "offsets", "outline", "crop"), [*BOXES, (None, 2, False, True)])
def test_dask_counts_and_fits_any_boxes_alike(noise, sides, offsets, outline, crop):
    da = pytest.importorskip("dask.array")
    stack = np.pad(noise(2, 30, 41) < 0.8, ((0, 0), (3, 1), (5, 9)))
    stack[1, :11] = False
    lazy = da.from_array(stack, (1, 33, 19))
    options = {
        "sides": sides,
        "offsets": offsets,
        "outline": outline,
        "crop": crop,
        "batch_axis": 0,
    }
    assert_same(box_count(lazy, **options).counts.compute(), box_count(stack, **options).counts)
    for got, want in zip(*(fractal_dimension(it, **options) for it in (lazy, stack)), strict=True):
        assert got == pytest.approx(want, abs=1e-12)


@pytest.mark.parametrize(
    ("shape", "dimension"),
    [(np.ones((129, 45)), 2), (np.ones((9, 31, 17)), 3), (np.eye(77), 1), (TRIANGLE, np.log2(3))],
)
def test_the_canvas_changes_nothing(package, shape, dimension):
    canvas = package.put(np.pad(shape, (13, 50)))
    assert fractal_dimension(canvas).dimension == pytest.approx(dimension, abs=1e-9)
    counts = box_count(canvas).counts
    assert fractal_dimension(canvas, crop=False) == fit_box_counts(counts)
    assert fractal_dimension(canvas, min_side=2) == fit_box_counts(counts, min_side=2)


def test_listed_sides_are_fitted():
    counts = box_count(LINE[:81, :81], sides=[1, 3, 9, 27, 50])
    for fit in (
        fit_box_counts(counts.counts, sides=counts.sides, max_side=30),
        fractal_dimension(LINE[:81, :81], sides=[1, 3, 9, 27, 50], max_side=30),
    ):
        assert (fit.dimension, fit.min_side, fit.max_side) == pytest.approx((1, 1, 27))
    with pytest.raises(TypeError, match="sides is 2.5"):
        box_count(LINE, sides=[1, 2.5])
    with pytest.raises(ValueError, match="sides is 0"):
        box_count(LINE, sides=[0])


def test_saved_pictures_are_warned_of(noise):
    with pytest.warns(UserWarning, match="channel_axis"):
        fractal_dimension(np.dstack([TRIANGLE] * 3))
    with pytest.warns(UserWarning, match="threshold"):
        fractal_dimension(TRIANGLE * 240 + (4 * noise(128, 128)).astype(int))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        want = fractal_dimension(TRIANGLE * 255)
        fractal_dimension(np.dstack([TRIANGLE] * 3)[None])
        opaque = np.dstack([0 * TRIANGLE, TRIANGLE, TRIANGLE, np.ones_like(LINE)])
        assert fractal_dimension(opaque, channel_axis=-1) == want
        stack = np.stack([[LINE, TRIANGLE]] * 3)
        assert fractal_dimension(stack, channel_axis=0, batch_axis=1).dimension[1] == want.dimension


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("crop", [False, True])
def test_an_empty_image_of_a_batch_is_nan(lazy, crop):
    stack = np.stack([LINE, LINE, LINE & False])
    stack = pytest.importorskip("dask.array").from_array(stack, 70) if lazy else stack
    with pytest.warns(UserWarning, match="empty images.*: 2$"):
        fit = fractal_dimension(stack, batch_axis=0, crop=crop)
    np.testing.assert_array_equal(fit.dimension, [1, 1, np.nan])
