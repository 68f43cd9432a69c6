"""Seeded inputs."""

from typing import Any, NamedTuple

import numpy as np

Array = Any  # A NumPy or CuPy array.
Shape = tuple[int, ...]


def size_of(shape: Shape) -> str:
    if len(set(shape)) == 1:
        return f"{shape[0]}{'²³'[len(shape) - 2]}"
    return "x".join(map(str, reversed(shape)))


def noisy_terraces(shape: Shape) -> Array:
    """Gentle slopes between curved steps, from about 0 to 1, with noise of deviation 0.05."""
    axes = np.ix_(*(np.arange(side, dtype=np.float32) for side in shape))
    waves: Array = sum(np.sin(along / (13 + 5 * axis)) for axis, along in enumerate(axes))
    image = np.random.default_rng(1).standard_normal(shape, np.float32)
    image += waves
    image += 2 * np.floor(waves) + 11
    image *= 0.05
    return image


def sparse_grid(side: int) -> Array:
    """A cube of bytes, of which one in 200 is set."""
    grid = np.full(side**3, 0, np.uint8)  # Unlike `zeros`, this gives every page its own memory.
    grid[np.random.default_rng(2).integers(0, grid.size, grid.size // 200)] = 1
    return grid.reshape(side, side, side)


class Collage(NamedTuple):
    """A blend whose answer is known to a grey level or two."""

    source: Array
    dest: Array
    mask: Array
    offset: tuple[int, int]
    answer: Array


def collage(picture: Shape, region: Shape) -> Collage:
    """The source is the middle of the answer, lit by a ramp that blending must take out again."""
    margin = 8
    random = np.random.default_rng(3)
    dest = random.integers(60, 120, (*picture, 3), np.uint8)
    mask = np.pad(np.full(region, 255, np.uint8), margin)
    height, width = mask.shape
    top, left = (picture[0] - height) // 2, (picture[1] - width) // 2
    answer = dest.copy()
    window = answer[top : top + height, left : left + width]
    detail = window[2 * margin : -2 * margin, 2 * margin : -2 * margin]
    detail += random.integers(0, 40, detail.shape, np.uint8)
    ramp = np.add.outer(np.linspace(0, 30, height), np.linspace(0, 60, width)).round()
    return Collage(window + ramp.astype(np.uint8)[..., None], dest, mask, (top, left), answer)
