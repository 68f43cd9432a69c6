"""From the axes that a caller has to the stack of dense images that the library takes, and back."""

from functools import lru_cache
from math import prod

import numpy as np

from ._errors import integer
from ._kinds import NUMPY, Array, Kind, Shape, admit_beside


class Layout:
    """An array seen as independent images.

    `batch` is the shape of the batch and channel axes, which `order` brings to the front. `image`
    is the shape of the rest, squeezed as far as two axes remain.
    """

    def __init__(
        self, name: str, shape: Shape, batch_axis: int | None, channel_axis: int | None, rank: int
    ) -> None:
        self.shape = shape = tuple(shape)
        if not shape or 0 in shape:
            raise ValueError(f"{name} has shape {shape}, so it is not an image")
        named = {"batch_axis": batch_axis, "channel_axis": channel_axis}
        front = [axis_index(key, axis, shape) for key, axis in named.items() if axis is not None]
        if len(set(front)) < len(front):
            raise ValueError(f"batch_axis and channel_axis are both axis {front[0]}")
        rest = [axis for axis in range(len(shape)) if axis not in front]
        self.order = (*front, *rest)
        self.is_permuted = self.order != tuple(range(len(shape)))
        self.batch = tuple(shape[axis] for axis in front)
        self.image = squeezed(tuple(shape[axis] for axis in rest))
        self.count = prod(self.batch)
        self.pixels = prod(self.image)
        if len(self.image) > rank:
            raise ValueError(
                f"{name} of shape {shape} has rank {len(self.image)}, but at most {rank} axes can "
                "be spatial. Pass one that lists separate images as batch_axis or channel_axis."
            )

    def arranged(self, kind: Kind, array: Array) -> Array:
        """A view with the batch in front."""
        return kind.permute(array, self.order) if self.is_permuted else array


layout_of = lru_cache(maxsize=256, typed=True)(Layout)


class Buffers:
    """A filter's dense float32 source and target. They are the caller's arrays where those fit."""

    def __init__(self, kind: Kind, layout: Layout, image: Array, out: Array | None) -> None:
        self._kind, self._layout, self._out = kind, layout, out
        self._destination = None
        if out is not None:
            writable = admit_out(kind, out, layout.shape)
            if kind.category(writable) != "f":
                raise TypeError(f"out has dtype {out.dtype}, but must be floating-point")
            self._destination = layout.arranged(kind, writable)
        image = layout.arranged(kind, image)
        self.source = kind.dense(image, "float32")
        if self._destination is not None and kind.is_dense(self._destination, "float32"):
            self.target = self._destination
        elif self.source is not image:
            self.target = self.source
        else:
            self.target = kind.empty(image.shape, "float32")

    def result(self) -> Array:
        """The target, in `out` or else in C order with the caller's axes."""
        kind, layout = self._kind, self._layout
        if self._destination is not None:
            if self.target is not self._destination:
                kind.copy(self.target, self._destination)
            return self._out
        if not layout.is_permuted:
            return self.target
        return kind.dense(kind.permute(self.target, inverse(layout.order)), "float32")


def admit_out(kind: Kind, out: Array, shape: Shape) -> Array:
    writable = admit_beside(kind, "out", out)
    if kind is NUMPY and not isinstance(out, np.ndarray):
        raise TypeError(f"out is a {type(out).__name__}, but must be {kind.name}")
    if writable.shape != shape:
        raise ValueError(f"out has shape {tuple(writable.shape)}, but the result has {shape}")
    if not kind.is_writable(writable):
        raise ValueError("out is read-only")
    return writable


def axis_index(name: str, axis: int, shape: Shape) -> int:
    return integer(name, axis, -len(shape), len(shape) - 1) % len(shape)


def squeezed(shape: Shape) -> Shape:
    """Drops axes of length 1, the first ones first, or adds them, to come as near to 2D as it can."""
    sides = [1, 1, *shape]
    while len(sides) > 2 and 1 in sides:
        sides.remove(1)
    return tuple(sides)


def inverse(order: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(order.index(axis) for axis in range(len(order)))
