"""Calls leave the caller's other device arrays, and its context, as they were."""

import numpy as np

import recore
from helpers import assert_same


def test_a_cupy_array_is_whole_after_calls_to_every_core(cupy, noise, rng):
    image = noise(300, 400)
    held = cupy.asarray(image)
    context = cupy.cuda.driver.ctxGetCurrent()
    picture = rng.integers(0, 200, (300, 400, 3), dtype=np.uint8)
    mask = np.zeros((300, 400), bool)
    mask[20:-20, 20:-20] = True

    for put in (np.array, cupy.array):
        recore.tv_denoise(put(image), 0.1, backend="cuda")
        recore.poisson_blend(put(picture), put(picture[::-1]), put(mask), backend="cuda")
        recore.srad(put(image), backend="cuda")
        recore.box_count(put(mask), backend="cuda")
        recore.release_memory()

        assert cupy.cuda.driver.ctxGetCurrent() == context
        assert_same((held + held).get(), image + image)
