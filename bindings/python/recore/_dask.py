"""TV and box counting on Dask arrays, with the result of the whole array in one piece.

TV: an iteration reaches one voxel, so a run goes in rounds, between which chunks exchange their
borders of the solver's state and resume. A round of n iterations needs a halo of n + 1: on resuming,
the library takes a chunk's edge for the image's, and stops the flow across it.

Box counting: small boxes never cross the border of an aligned chunk, so the chunks' counts add up.
The larger boxes are those of a grid with one voxel for each of the smallest of them.
"""

from itertools import accumulate
from math import ceil
from typing import Any

import dask.array as da
import numpy as np
from dask.array.overlap import ensure_minimum_chunksize, overlap

from . import _boxcount, _tv
from ._errors import integer
from ._kinds import Array, admit, check_category, require_finite
from ._layout import Layout, inverse

Chunks = tuple[tuple[int, ...], ...]

# A halo of an eighth of a side doubles a cubic chunk. Thinner chunks get this one.
_SIDES_PER_HALO = 8
_LEAST_DEFAULT_HALO = 5
# Chunks count this many levels, and are aligned to the side of the next.
_LEVELS_PER_PASS = 4
_BOX = 1 << _LEVELS_PER_PASS
# The side of a chunk of the coarse grid, by rank: 16 MiB.
_COARSE_CHUNK = {1: 1 << 24, 2: 1 << 12, 3: 1 << 8, 4: 1 << 6}


def refuse(**arguments: Any) -> None:
    for name, value in arguments.items():
        if value is not None and value is not False:
            raise TypeError(f"{name} cannot be used with a Dask array, whose result is lazy")


def tv_denoise(
    image: Array,
    batch_axis: int | None,
    channel_axis: int | None,
    halo: int | None,
    **settings: Any,
) -> Array:
    layout = _layout(image, batch_axis, channel_axis, 3)
    iterations = integer("max_num_iter", settings.pop("max_num_iter"))
    # Bad settings should fail now, not on a worker. Only that one knows its GPUs.
    here: dict[str, Any] = {**settings, "backend": "cpu", "device": None}
    _tv.tv_denoise(np.zeros(1), max_num_iter=min(iterations, 1), **here)
    for position, name in enumerate(("batch_axis", "channel_axis")[: len(layout.batch)]):
        settings[name] = position

    stack = _without_empty_chunks(image.transpose(layout.order))
    cut = [axis for axis in range(len(layout.batch), stack.ndim) if stack.numblocks[axis] > 1]
    if cut and settings["tol"]:
        raise ValueError(
            "tol needs each image in one chunk, since chunks that stopped apart would leave "
            "seams. Leave it at 0 and choose max_num_iter, perhaps by trying tol on a crop."
        )
    if cut and iterations and np.float32(settings["weight"]):
        result = _in_rounds(stack, cut, iterations, halo, settings)
    else:
        settings["max_num_iter"] = iterations
        meta = _meta(stack, "float32")
        result = stack.map_blocks(_tv.tv_denoise, meta=meta, **settings)
    return result.transpose(inverse(layout.order)).rechunk(image.chunks)


def _in_rounds(
    stack: Array, cut: list[int], iterations: int, halo: int | None, settings: dict[str, Any]
) -> Array:
    if halo is None:
        thinnest = min(stack.chunksize[axis] for axis in cut)
        halo = max(thinnest // _SIDES_PER_HALO, _LEAST_DEFAULT_HALO)
    rounds = ceil(iterations / (integer("halo", halo, 2) - 1))
    per_round = ceil(iterations / rounds)
    halo = per_round + 1
    # A halo comes from the next chunk alone, so no chunk may be thinner.
    stack = stack.rechunk({axis: _at_least(halo, stack.chunks[axis]) for axis in cut})

    # The state lists the components of both its fields on a first axis, so the image gets one too.
    image = stack[None]
    depth = {axis + 1: halo for axis in cut if stack.numblocks[axis] > 1}
    spatial = stack.shape[("batch_axis" in settings) + ("channel_axis" in settings) :]
    components = 2 * max(sum(side > 1 for side in spatial), 2)
    padded = overlap(image, depth, "none")
    state: list[Array] = []
    for done in range(0, iterations, per_round):
        is_last = done + per_round >= iterations
        chunks = ((1 if is_last else components,), *stack.chunks)
        result = da.map_blocks(
            _tv_round,
            padded,
            *state,
            chunks=chunks,
            meta=_meta(image, "float32"),
            sides=stack.chunks,
            depth=depth,
            done=done,
            is_last=is_last,
            max_num_iter=min(per_round, iterations - done),
            **settings,
        )
        state = [overlap(result, depth, "none")]
        settings["check_finite"] = False
    return result[0]


def _tv_round(
    image: Array,
    fields: Array | None = None,
    *,
    block_id: tuple[int, ...],
    sides: Chunks,
    depth: dict[int, int],
    done: int,
    is_last: bool,
    **settings: Any,
) -> Array:
    """Resumes one padded chunk. Returns its image or its fields, without the halo."""
    layout = Layout(
        "image", image.shape[1:], settings.get("batch_axis"), settings.get("channel_axis"), 3
    )
    independent = len(layout.batch)
    state = _tv.TVState(resume=bool(done) or not is_last, num_iter=done)
    if fields is not None:
        # Copies, since the state is updated in place and Dask may need its chunk again.
        both = fields.reshape(2, -1, *layout.batch, *layout.image)
        state.dual, state.lead = (np.moveaxis(field, 0, independent).copy() for field in both)
    denoised = _tv.tv_denoise(image[0], state=state if state.resume else None, **settings)

    starts = [depth.get(axis, 0) if index else 0 for axis, index in enumerate(block_id)][1:]
    lengths = [side[index] for side, index in zip(sides, block_id[1:], strict=True)]
    inside = (..., *(slice(at, at + length) for at, length in zip(starts, lengths, strict=True)))
    if is_last:
        return denoised[None][inside].copy()
    kept: list[Array] = [state.dual, state.lead]
    return np.concatenate(
        [np.moveaxis(field, independent, 0).reshape(-1, *layout.shape)[inside] for field in kept]
    )


def box_count(image: Array, batch_axis: int | None, **settings: Any) -> _boxcount.BoxCounts:
    layout = _layout(image, batch_axis, None, 4)
    sides = _boxcount.box_sides(layout.image)
    grids = image[None] if batch_axis is None else image.transpose(layout.order)
    if grids.ndim == 1:
        grids = grids[:, None]
    grids = _without_empty_chunks(grids).map_blocks(
        _flags, settings["check_finite"], meta=_meta(grids, "bool")
    )
    counts = _count(grids, len(sides), {**settings, "check_finite": False}).rechunk({1: -1})
    return _boxcount.BoxCounts(da.from_array(sides), counts if layout.batch else counts[0])


def _count(grids: Array, levels: int, settings: dict[str, Any]) -> Array:
    """A row of counts for each grid along the first axis."""
    spatial = range(1, grids.ndim)
    grids = grids.rechunk({axis: _aligned(grids.chunks[axis]) for axis in spatial})
    is_whole = all(grids.numblocks[axis] == 1 for axis in spatial)
    now = levels if is_whole else _LEVELS_PER_PASS
    per_chunk = grids.map_blocks(
        _count_chunk,
        now,
        chunks=(grids.chunks[0], *((1,) * grids.numblocks[axis] for axis in spatial), (now,)),
        new_axis=grids.ndim,
        meta=_meta(grids[..., None], "int64"),
        **settings,
    )
    counts = per_chunk.sum(axis=tuple(spatial))
    if is_whole:
        return counts
    boxes = [tuple(ceil(side / _BOX) for side in grids.chunks[axis]) for axis in spatial]
    coarse = grids.map_blocks(_coarsen, chunks=(grids.chunks[0], *boxes), meta=_meta(grids, "bool"))
    rank = sum(side > 1 for side in grids.shape[1:])
    coarse = coarse.rechunk(dict.fromkeys(spatial, _COARSE_CHUNK[rank]))
    return da.concatenate([counts, _count(coarse, levels - now, settings)], axis=1)


def _flags(chunk: Array, check_finite: bool | None) -> Array:
    kind, chunk = admit("image", chunk)
    require_finite(kind, "image", chunk, check_finite)
    return chunk if chunk.dtype == bool else chunk != 0


def _count_chunk(grids: Array, levels: int, **settings: Any) -> Array:
    counts = _boxcount.count_levels(grids, 0, levels, **settings)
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


def _layout(image: Array, batch_axis: int | None, channel_axis: int | None, rank: int) -> Layout:
    check_category("image", image.dtype.kind, image.dtype)
    if np.isnan(image.shape).any():
        raise ValueError("image has chunks of unknown size: call its compute_chunk_sizes() first")
    return Layout("image", image.shape, batch_axis, channel_axis, rank)


def _meta(array: Array, dtype: str) -> Array:
    return da.utils.meta_from_array(array, dtype=dtype)


def _without_empty_chunks(array: Array) -> Array:
    return array.rechunk(tuple(tuple(filter(None, sides)) for sides in array.chunks))


def _at_least(least: int, sides: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(ensure_minimum_chunksize(min(least, sum(sides)), sides))


def _aligned(sides: tuple[int, ...]) -> tuple[int, ...]:
    """The same chunks, with each inner border moved back to a multiple of the box's side."""
    borders = sorted(
        {border - border % _BOX for border in accumulate(sides[:-1])} | {0, sum(sides)}
    )
    return tuple(np.diff(borders).tolist())
