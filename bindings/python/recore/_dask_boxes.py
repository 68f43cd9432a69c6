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


def box_count(
    image: Array, layout: Layout, sides: Array, count: Counter, check_finite: bool | None
) -> tuple[Array, Array]:
    """The sides and their counts, both lazy."""
    grids = image.transpose(layout.order) if layout.batch else image[None]
    if grids.ndim == 1:
        grids = grids[:, None]
    grids = without_empty_chunks(grids).map_blocks(_flags, check_finite, meta=meta(grids, "bool"))
    counts = rechunked(_count(grids, len(sides), count), {1: -1})
    return da.from_array(sides), counts if layout.batch else counts[0]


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
        layers = np.moveaxis(grids, axis, 0)
        boxes = layers[::_BOX].copy(order="K")
        for offset in range(1, min(_BOX, len(layers))):
            layer = layers[offset::_BOX]
            boxes[: len(layer)] |= layer
        grids = np.moveaxis(boxes, 0, axis)
    return grids


def _aligned(sides: tuple[int, ...]) -> tuple[int, ...]:
    """The same chunks, with each inner border moved back to a multiple of the box's side."""
    borders = sorted(
        {border - border % _BOX for border in accumulate(sides[:-1])} | {0, sum(sides)}
    )
    return tuple(np.diff(borders).tolist())
