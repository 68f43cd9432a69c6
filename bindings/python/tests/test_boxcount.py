import tracemalloc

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
