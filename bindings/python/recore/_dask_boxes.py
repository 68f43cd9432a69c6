"""Box counting on a Dask array, with the counts of the whole array in one piece.

Small boxes never cross the border of an aligned chunk, so the chunks' counts add up. The larger
boxes are those of a grid with one voxel for each of the smallest of them.
"""

from collections.abc import Callable
from itertools import accumulate
from math import ceil
from typing import TypeAlias

import dask.array as da
import numpy as np

from ._dask import meta, rechunked, without_empty_chunks
from ._kinds import Array, admit, require_finite
from ._layout import Layout

# Takes grids in memory, along a first axis, and a number of levels. Gives a row of counts for each.
Counter: TypeAlias = Callable[[Array, int], Array]

# Chunks count this many levels, and are aligned to the side of the next.
_LEVELS_PER_PASS = 4
_BOX = 1 << _LEVELS_PER_PASS
# The side of a chunk of the coarse grid, by rank: 16 MiB.
_COARSE_CHUNK = {1: 1 << 24, 2: 1 << 12, 3: 1 << 8, 4: 1 << 6}


def flags(image: Array, check_finite: bool | None) -> Array:
    return without_empty_chunks(image).map_blocks(_flags, check_finite, meta=meta(image, "bool"))


def grids_of(image: Array, layout: Layout, outline: bool, check_finite: bool | None) -> Array:
    """The voxels to count, with an axis in front that lists the images."""
    grids = image.transpose(layout.order) if layout.batch else image[None]
    if grids.ndim == 1:
        grids = grids[:, None]
    grids = flags(grids, check_finite)
    axes = [axis for axis in range(1, grids.ndim) if grids.shape[axis] > 1]
    if not outline or len(axes) < 2:
        return grids
    depth = dict.fromkeys(axes, 1)
    return grids.map_overlap(_outline, depth, "none", axes=axes, meta=meta(grids, "bool"))


def cropped(grids: Array) -> list[Array]:
    """Each grid on its own, cut to its bounding box. This reads the array."""
    spatial = range(1, grids.ndim)
    shadows = [grids.any(axis=tuple(set(spatial) - {axis})) for axis in spatial]
    shadows = [admit("image", it)[0].to_numpy(it) for it in da.compute(*shadows)]

    def span(shadow: Array) -> slice:
        found = np.flatnonzero(shadow).tolist() or [0]
        return slice(found[0], found[-1] + 1)

    parts = [(slice(at, at + 1), *(span(it[at]) for it in shadows)) for at in range(len(grids))]
    return [without_empty_chunks(grids[part]) for part in parts]


def count_levels(grids: Array, levels: int, count: Counter) -> Array:
    """For each grid, a row of counts for the sides 1, 2, 4, ..."""
    return rechunked(_count(grids, levels, count), {1: -1})


def count_sides(grids: Array, sides: list[int], offsets: int) -> Array:
    """For each grid, a row with the least count of each side."""
    spatial = tuple(range(1, grids.ndim))
    least = []
    for side in sides:
        shifts = sorted({step * side // offsets for step in range(offsets)})
        lattices = [grids]
        for axis in spatial:
            if grids.shape[axis] > 1:
                lattices = [_merged(it, axis, side, shift) for it in lattices for shift in shifts]
        least.append(da.stack([boxes.sum(axis=spatial) for boxes in lattices]).min(axis=0))
    return rechunked(da.stack(least, axis=1), {1: -1})


def _merged(grids: Array, axis: int, side: int, shift: int) -> Array:
    """One layer along `axis` for each box. The first box lacks `shift` of its side."""
    if 0 < side - shift < min(side, grids.shape[axis]):
        spans = slice(side - shift), slice(side - shift, None)
        parts = [grids[(slice(None),) * axis + (span,)] for span in spans]
        return da.concatenate([_merged(part, axis, side, 0) for part in parts], axis)
    side = min(side, grids.shape[axis])
    grids = rechunked(grids, {axis: _aligned(grids.chunks[axis], side)})
    chunks = list(grids.chunks)
    chunks[axis] = tuple(ceil(length / side) for length in chunks[axis])
    return grids.map_blocks(_merge_layers, axis, side, chunks=chunks, meta=meta(grids, "bool"))


def _outline(grids: Array, axes: list[int]) -> Array:
    def within(axis: int, span: slice) -> tuple[slice, ...]:
        return tuple(
            span if it == axis else slice(1, -1) if it in axes else slice(None)
            for it in range(grids.ndim)
        )

    core = within(axes[0], slice(1, -1))
    inner = grids[core].copy()
    for axis in axes:
        inner &= grids[within(axis, slice(2, None))] & grids[within(axis, slice(-2))]
    edge = grids.copy()
    edge[core] &= ~inner
    return edge


def _count(grids: Array, levels: int, count: Counter) -> Array:
    """A row of counts for each grid along the first axis."""
    spatial = range(1, grids.ndim)
    grids = rechunked(grids, {axis: _aligned(grids.chunks[axis]) for axis in spatial})
    is_whole = all(grids.numblocks[axis] == 1 for axis in spatial)
    now = levels if is_whole else _LEVELS_PER_PASS
    per_chunk = grids.map_blocks(
        _count_chunk,
        now,
        count,
        chunks=(grids.chunks[0], *((1,) * grids.numblocks[axis] for axis in spatial), (now,)),
        new_axis=grids.ndim,
        meta=meta(grids[..., None], "int64"),
    )
    counts = per_chunk.sum(axis=tuple(spatial))
    if is_whole:
        return counts
    boxes = [tuple(ceil(side / _BOX) for side in grids.chunks[axis]) for axis in spatial]
    coarse = grids.map_blocks(_coarsen, chunks=(grids.chunks[0], *boxes), meta=meta(grids, "bool"))
    rank = sum(side > 1 for side in grids.shape[1:])
    coarse = rechunked(coarse, dict.fromkeys(spatial, _COARSE_CHUNK[rank]))
    return da.concatenate([counts, _count(coarse, levels - now, count)], axis=1)


def _flags(chunk: Array, check_finite: bool | None) -> Array:
    kind, chunk = admit("image", chunk)
    require_finite(kind, "image", chunk, check_finite)
    return chunk if chunk.dtype == bool else chunk != 0


def _count_chunk(grids: Array, levels: int, count: Counter) -> Array:
    counts = count(grids, levels)
    return counts.reshape(len(grids), *(1,) * (grids.ndim - 1), levels)


def _coarsen(grids: Array) -> Array:
    """One voxel for each box. The outer axes go first, where NumPy works on whole rows."""
    for axis in range(1, grids.ndim):
        grids = _merge_layers(grids, axis, _BOX)
    return grids


def _merge_layers(grids: Array, axis: int, side: int) -> Array:
    layers = np.moveaxis(grids, axis, 0)
    boxes = layers[::side].copy(order="K")
    for offset in range(1, min(side, len(layers))):
        layer = layers[offset::side]
        boxes[: len(layer)] |= layer
    return np.moveaxis(boxes, 0, axis)


def _aligned(lengths: tuple[int, ...], side: int = _BOX) -> tuple[int, ...]:
    """The same chunks, with each inner border moved back to a multiple of the box's side."""
    borders = {border - border % side for border in accumulate(lengths[:-1])}
    return tuple(np.diff(sorted(borders | {0, sum(lengths)})).tolist())
