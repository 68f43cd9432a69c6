"""Speckle-reducing anisotropic diffusion."""

import ctypes
from math import inf
from typing import Literal

from . import _abi
from ._errors import integer, number
from ._filter import Images, admit_image
from ._job import Backend, Job, Progress, Run, new_options
from ._kinds import Array, Kind, admit_beside
from ._layout import FLOAT_BYTES, Layout, layout_of, squeezed
from ._mistakes import warn_of_palettes, warn_of_speckle
from ._pytorch import never_compiled

_JOB = Job("srad", {"lambda": "time_step", "input": "image"})


@never_compiled
def srad(
    image: Array,
    num_iter: int = 100,
    *,
    time_step: float = 0.5,
    roi: tuple[slice, slice] | Literal["auto"] | None = None,
    log_scale: float | None = None,
    channel_axis: int | None = None,
    batch_axis: int | None = None,
    out: Array | None = None,
    progress: Progress = False,
    backend: Backend = "auto",
    device: int | None = None,
    mask: Array | None = None,
    looks: float | None = None,
    decibels: bool = False,
) -> Array:
    """Remove speckle from an ultrasound or radar image, and keep its edges.

    This is speckle-reducing anisotropic diffusion (Yu and Acton, 2002).

    Parameters
    ----------
    image : NumPy, CuPy, PyTorch or Zarr array, or HDF5 dataset
        A 2D image. Integers keep their values. Pixels in the mask are always checked to be
        finite and not negative, so a call on a device array waits for its stream.
    num_iter : int
        More iterations smooth more.
    time_step : float
        The size of each step, from 0 to 1.
    roi : "auto" or pair of slices, optional
        The rows and columns in which the speckle is measured, such as ``np.s_[10:60, 200:250]``.
        Best is an area that would be even without it. "auto" finds one in each image, and ignores
        black surroundings. The default is the whole image, which blurs edges and so warns. A fill
        value, such as 1e20, is refused unless it lies more than `num_iter` pixels outside.
    log_scale : float, optional
        For a log-compressed image: filter ``exp(image / log_scale)``, and map the result back.
    channel_axis, batch_axis : int, optional
        Axes along which the images are filtered separately.
    out : array, optional
        As for `tv_denoise`. A stack in a file passes through memory a few images at a time.
    progress, backend, device
        As for `tv_denoise`.
    mask : array, optional
        True for the pixels to filter, such as a scan's sector or ``~np.isnan(image)``. Its edge
        acts as the image's edge, and the other pixels come back as they are. It has the shape of
        `image`, or of one image of a stack.
    looks : float, optional
        A radar intensity's equivalent number of looks, which sets the speckle instead of `roi`.
    decibels : bool
        The image and the result are ``10 * log10(intensity)``, and may be negative.

    Returns
    -------
    filtered : array
        `out`, or else a float32 array of the image's kind and shape.

    Examples
    --------
    >>> speckled = np.random.default_rng(0).gamma(16, 1 / 16, (64, 64))
    >>> bool(srad(speckled, roi="auto").std() < speckled.std() / 5)
    True
    """
    warn_of_palettes(image=image)
    kind, image = admit_image(image, out)
    kind.refuse_capture("srad")
    layout = layout_of("image", image.shape, batch_axis, channel_axis, 2)
    height, width = layout.image
    options = new_options(_abi.SRADOptions, kind, backend, device)
    options.iterations = integer("num_iter", num_iter)
    options.lambda_ = number("time_step", time_step)
    if log_scale is not None:
        options.log_scale = number("log_scale", log_scale)
    options.decibels = bool(decibels)
    if looks is not None:
        if roi is not None:
            raise ValueError("roi and looks both set the speckle: pass one of them")
        options.looks = number("looks", looks)
        if not options.looks:
            raise ValueError(f"looks is {looks}, but must be from 0.01 to 1e6")
    if isinstance(roi, str) and roi == "auto":
        options.auto_region = True
    elif roi is not None:
        if not isinstance(roi, tuple | list) or [type(span) for span in roi] != [slice, slice]:
            raise TypeError(
                f"roi is {roi!r}, but must be 'auto' or two slices, such as np.s_[0:50, 0:50]"
            )
        options.region_y, options.region_height = _span("rows", roi[0], height)
        options.region_x, options.region_width = _span("columns", roi[1], width)

    flags, mask_stride = (None, 0) if mask is None else _admit_mask(kind, layout, mask)
    speckle, least_speckle = ctypes.c_float(), inf
    options.speckle = ctypes.addressof(speckle)
    images = Images(kind, layout, image, out)
    stride = layout.pixels * FLOAT_BYTES
    with Run(_JOB, kind, options, layout.pixels * options.iterations, progress) as run:
        for part in images.parts(run):
            source, target = part.arrays
            if part.images > 1 and 0 < abs(target - source) < part.images * stride:
                raise ValueError("out overlaps image, but is not the same array")
            for index, start in enumerate(range(0, part.images * stride, stride), part.first):
                if flags is not None:
                    options.mask = kind.address(flags) + index * mask_stride
                arguments = source + start, target + start, width, height, options
                run.call(_abi.library.recore_srad, *arguments, share=1 / layout.count)
                least_speckle = min(least_speckle, speckle.value)
    result = images.result()
    if options.iterations and options.lambda_:
        warn_of_speckle(roi is None and looks is None, least_speckle)
    return result


def _admit_mask(kind: Kind, layout: Layout, mask: Array) -> tuple[Array, int]:
    """Dense bytes, and the step in them from one image to the next."""
    mask = admit_beside(kind, "mask", mask)
    if tuple(mask.shape) == layout.shape:
        return kind.flags(layout.arranged(kind, mask)), layout.pixels
    if squeezed(tuple(mask.shape)) != layout.image:
        shapes = " or ".join(map(str, dict.fromkeys([layout.image, layout.shape])))
        raise ValueError(f"mask has shape {tuple(mask.shape)}, but must have {shapes}")
    return kind.flags(mask), 0


def _span(name: str, span: slice, extent: int) -> tuple[int, int]:
    """The start and length of a slice, which unlike NumPy's may not reach outside the image."""
    start, stop, step = span.indices(extent)
    if any(abs(bound) > extent for bound in (span.start, span.stop) if bound is not None):
        raise ValueError(f"roi is outside the image: {span} of its {extent} {name}")
    if step != 1 or stop <= start:
        raise ValueError(f"roi must take one or more adjacent {name}, not {span}")
    return start, stop - start
