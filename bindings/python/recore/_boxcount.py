"""Box counting and the fractal dimension."""

from ctypes import c_int64
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from . import _abi
from ._errors import check, integer, refuse_with_dask
from ._job import Backend, Job, Progress, Run, new_options
from ._kinds import NUMPY, Array, Shape, admit, is_dask, require_finite
from ._layout import admit_out, layout_of
from ._mistakes import warn_of_palettes
from ._pytorch import never_compiled

_JOB = Job("box_count", {"grid": "image"})


class BoxCounts(NamedTuple):
    """The result of `box_count`: two int64 arrays of the image's kind."""

    sides: Array
    """1, 2, 4, ... up to the first box that covers the image."""
    counts: Array
    """The occupied boxes of each side. With a batch axis, a row for each image."""


class FractalFit(NamedTuple):
    """The least-squares line ``ln(count) = intercept + dimension * ln(1 / side)``.

    With a batch axis, the first four fields are NumPy arrays over it.
    """

    dimension: Any
    intercept: Any
    r_squared: Any
    standard_error: Any
    """That of `dimension`."""
    min_side: int
    """The smallest box side that was fitted."""
    max_side: int
    """The largest box side that was fitted."""


@never_compiled
def box_count(
    image: Array,
    *,
    batch_axis: int | None = None,
    out: Array | None = None,
    check_finite: bool | None = None,
    progress: Progress = False,
    backend: Backend = "auto",
    device: int | None = None,
    device_memory_limit: int | None = None,
) -> BoxCounts:
    """Count the boxes of side 1, 2, 4, ... that hold a pixel other than 0.

    Boxes start at the origin, and a partial box at a far edge counts.

    Parameters
    ----------
    image : NumPy, CuPy, PyTorch or Dask array
        Up to four spatial axes that are longer than 1. Threshold a grey image first.
    batch_axis : int, optional
        An axis along which the images are counted separately.
    out : array, optional
        Gets the counts: an int64 array of the image's kind.
    check_finite, progress, backend, device, device_memory_limit
        As for `tv_denoise`.

    Returns
    -------
    sides, counts : BoxCounts

    Examples
    --------
    >>> box_count(np.eye(8))
    BoxCounts(sides=array([1, 2, 4, 8]), counts=array([8, 4, 2, 1]))
    """
    settings: dict[str, Any] = {
        "backend": backend,
        "device": device,
        "device_memory_limit": device_memory_limit,
    }
    if is_dask(image):
        from . import _dask, _dask_boxes

        refuse_with_dask(out=out, progress=progress)
        layout = _dask.layout_of(image, batch_axis, None, 4)
        count = partial(_count_levels, batch_axis=0, check_finite=False, **settings)
        sides = _box_sides(layout.image)
        return BoxCounts(*_dask_boxes.box_count(image, layout, sides, count, check_finite))

    warn_of_palettes(image=image)
    kind, image = admit("image", image)
    kind.refuse_capture("box_count")
    layout = layout_of("image", image.shape, batch_axis, None, 4)
    sides = _box_sides(layout.image)
    if out is not None:
        writable = admit_out(kind, out, (*layout.batch, len(sides)))
        if kind.dtype_name(writable) != "int64":
            raise TypeError(f"out has dtype {out.dtype}, but must be int64")
    settings |= {"batch_axis": batch_axis, "check_finite": check_finite, "progress": progress}
    counts = _count_levels(image, len(sides), **settings)
    if out is not None:
        kind.copy(counts, writable)
    return BoxCounts(kind.from_numpy(sides), counts if out is None else out)


@never_compiled
def fractal_dimension(
    image: Array,
    *,
    min_side: int | None = None,
    max_side: int | None = None,
    batch_axis: int | None = None,
    check_finite: bool | None = None,
    progress: Progress = False,
    backend: Backend = "auto",
    device: int | None = None,
    device_memory_limit: int | None = None,
) -> FractalFit:
    """Estimate the box-counting dimension of the pixels other than 0.

    Parameters
    ----------
    image : NumPy, CuPy, PyTorch or Dask array
        As for `box_count`. A Dask array is computed at once.
    min_side, max_side : int, optional
        As for `fit_box_counts`.
    batch_axis, check_finite, progress, backend, device, device_memory_limit
        As for `box_count`.

    Returns
    -------
    fit : FractalFit

    Examples
    --------
    >>> row, column = np.indices((256, 256))
    >>> round(fractal_dimension(row & column == 0).dimension, 3)  # Sierpinski's triangle
    1.585
    """
    boxes = box_count(
        image,
        batch_axis=batch_axis,
        check_finite=check_finite,
        progress=progress,
        backend=backend,
        device=device,
        device_memory_limit=device_memory_limit,
    )
    return fit_box_counts(boxes.counts, min_side=min_side, max_side=max_side)


@never_compiled
def fit_box_counts(
    counts: Array, *, min_side: int | None = None, max_side: int | None = None
) -> FractalFit:
    """Fit the fractal dimension to counts that `box_count` has made.

    Parameters
    ----------
    counts : array of integers
        The counts for the sides 1, 2, 4, ..., or a row of them for each image.
    min_side, max_side : int, optional
        The range of sides to fit, which must take in three or more. By default it starts at 1
        and leaves out the three largest, where few and partial boxes bend the line.

    Returns
    -------
    fit : FractalFit

    Examples
    --------
    >>> fit_box_counts([64, 16, 4, 1]).dimension
    2.0
    """
    kind, counts = admit("counts", counts.compute() if is_dask(counts) else counts)
    kind.refuse_capture("fit_box_counts")
    if kind.category(counts) == "f" or counts.ndim not in (1, 2) or 0 in counts.shape:
        raise ValueError(
            f"counts is {counts.dtype} of shape {tuple(counts.shape)}, "
            "but must be a row of integers, or a row for each image"
        )
    least = 0 if min_side is None else integer("min_side", min_side, 1)
    most = 0 if max_side is None else integer("max_side", max_side, 1)
    rows = NUMPY.dense(np.atleast_2d(kind.to_numpy(counts)), "int64")
    fits = [_fit(row, least, most) for row in rows]
    if counts.ndim == 1:
        return fits[0]
    dimension, intercept, r_squared, standard_error = np.array(fits).T[:4]
    return FractalFit(dimension, intercept, r_squared, standard_error, *fits[0][4:])


def _box_sides(shape: Shape) -> Array:
    return 2 ** np.arange((max(shape) - 1).bit_length() + 1, dtype=np.int64)


def _count_levels(
    image: Array,
    levels: int,
    *,
    batch_axis: int | None,
    check_finite: bool | None,
    backend: Backend,
    device: int | None,
    device_memory_limit: int | None,
    progress: Progress = False,
) -> Array:
    """The counts for the first `levels` sides, however large the image is."""
    kind, image = admit("image", image)
    require_finite(kind, "image", image, check_finite)
    if batch_axis is None and not kind.is_flags(image):
        # The order of the axes cannot change a count, and Fortran order needs no copy this way.
        flipped = kind.permute(image, range(image.ndim)[::-1])
        image = flipped if kind.is_flags(flipped) else image
    layout = layout_of("image", image.shape, batch_axis, None, 4)
    options = new_options(_abi.BoxOptions, kind, backend, device)
    if device_memory_limit is not None:
        options.device_memory_limit = integer("device_memory_limit", device_memory_limit, 1)

    grids = kind.flags(layout.arranged(kind, image))
    counts = kind.empty((*layout.batch, levels), "int64")
    shape = (c_int64 * len(layout.image))(*reversed(layout.image))
    grid, row, row_bytes = kind.address(grids), kind.address(counts), levels * 8
    with Run(_JOB, kind, options, layout.pixels, progress) as run:
        for index in range(layout.count):
            source, target = grid + index * layout.pixels, row + index * row_bytes
            arguments = source, shape, len(shape), target, levels, options
            run.call(_abi.library.recore_box_count, *arguments, share=1 / layout.count)
    return counts


def _fit(counts: Array, min_side: int, max_side: int) -> FractalFit:
    fit = _abi.Fit()
    address = NUMPY.address(counts)
    check(_abi.library.recore_fit_box_counts(address, len(counts), min_side, max_side, fit))
    return FractalFit(*(getattr(fit, name) for name in FractalFit._fields))
