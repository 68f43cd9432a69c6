"""Total-variation denoising."""

from functools import partial
from math import inf
from typing import Any, NamedTuple

import numpy as np

from . import _abi
from ._denoiser import Denoiser
from ._errors import integer, number, refuse_with_dask
from ._filter import Images, admit_image
from ._job import Backend, Job, Progress, Run, new_options
from ._kinds import NUMPY, Array, is_dask, wants_scan
from ._layout import Layout, layout_of
from ._mistakes import warn_of_palettes, warn_of_small_weight
from ._pytorch import never_compiled
from ._scan import Scan
from ._tv_state import StateUpdate, TVState

_JOB = Job(
    "tv_denoise", {"lambda": "weight", "tolerance": "tol", "input": "image", "output": "out"}
)
_FGP = Denoiser(_abi.library.recore_tv_denoise, _abi.library.recore_tv_denoise_planes)
# As in the library: below this weight, a step along the gradient has a fixed rate.
_LEAST_WEIGHT, _RATE_FOR_LESS = 1e-34, 1e27


class TVInfo(NamedTuple):
    """How a run ended. With a batch or channel axis, each field is a NumPy array over those."""

    num_iter: Any
    """How many iterations this call did."""
    change: Any
    """The relative change at the last check, or 0 without a tolerance."""
    converged: Any
    """Whether the tolerance ended the run."""


@never_compiled
def tv_denoise(
    image: Array,
    weight: float,
    *,
    max_num_iter: int = 100,
    tol: float = 0.0,
    isotropic: bool = True,
    nonnegative: bool = False,
    channel_axis: int | None = None,
    batch_axis: int | None = None,
    out: Array | None = None,
    state: TVState | None = None,
    return_info: bool = False,
    check_finite: bool | None = None,
    progress: Progress = False,
    backend: Backend = "auto",
    device: int | None = None,
    device_memory_limit: int | None = None,
    step_divisor: int = 12,
    halo: int | None = None,
) -> Any:
    """Denoise a signal, an image or a volume by total variation.

    Minimises ``sum((result - image)**2) / 2 + weight * TV(result)`` by fast gradient projection
    (Beck and Teboulle, 2009).

    Parameters
    ----------
    image : NumPy, CuPy, PyTorch, Dask or Zarr array, or HDF5 dataset
        Real numbers, on up to three spatial axes that are longer than 1. Integers keep their
        values: they are not scaled to the range from 0 to 1. An array in a file is streamed, so
        it need not fit in memory.
    weight : float
        More weight removes more noise, and more detail. It is in the image's own units, and
        means what it does in scikit-image's ``denoise_tv_chambolle``. Start near the noise's
        standard deviation.
    max_num_iter : int
        The number of iterations, unless `tol` ends the run sooner.
    tol : float
        Every fifth iteration measures the image's relative change. The fourth time that it is
        below `tol`, that image's run ends. 0 never ends it early.
    isotropic : bool
        False sums the absolute differences along each axis, not the gradient's length.
    nonnegative : bool
        Keep the result from going below 0.
    channel_axis, batch_axis : int, optional
        Axes along which the images are denoised separately.
    out : array, optional
        Gets the result: a floating-point array of the image's kind and shape, or `image` itself.
        NumPy arrays, memory maps, Zarr arrays and HDF5 datasets count as one kind. After a
        failure, each pixel holds either its result or what it held before.
    state : TVState, optional
        For a warm start, or to resume a run.
    return_info : bool
        Also return how the run ended.
    check_finite : bool, optional
        Refuse NaN, infinity, and values so far apart that the result would be NaN. By default on
        for host arrays, and off for device arrays, where it makes the call wait.
    progress : bool or callable
        True shows a bar. A function gets the fraction done, and cancels the job by raising.
    backend : {"auto", "cpu", "cuda"}
        Where a host array is processed.
    device : int, optional
        The GPU for a host array. By default the current one.
    device_memory_limit : int, optional
        The most GPU memory to take, in bytes. A host volume that needs more, or more than is
        free, passes through the GPU in a sliding window, with the same result.
    step_divisor : {12, 26}
        A 3D step is ``1 / (step_divisor * weight)``. 26 matches CCPi before its release 23.
    halo : int, optional
        For a Dask array: the most that chunks overlap. They then exchange their borders every
        ``halo - 1`` iterations, which repeats less work but takes more memory. By default they
        overlap by all the iterations, where that fits.

    Returns
    -------
    denoised : array
        `out`, or else a float32 array of the image's kind and shape.
    info : TVInfo
        Only with `return_info`.

    Examples
    --------
    >>> step = np.array([0, 0, 10, 10])
    >>> tv_denoise(step, weight=2).round(2)
    array([1., 1., 9., 9.], dtype=float32)
    """
    if is_dask(image):
        refuse_with_dask(out=out, state=state, return_info=return_info, progress=progress)
        return _lazily(
            image,
            batch_axis,
            channel_axis,
            halo,
            weight=weight,
            max_num_iter=max_num_iter,
            tol=tol,
            isotropic=isotropic,
            nonnegative=nonnegative,
            check_finite=check_finite,
            backend=backend,
            device=device,
            device_memory_limit=device_memory_limit,
            step_divisor=step_divisor,
        )

    warn_of_palettes(image=image)
    kind, image = admit_image(image, out)
    layout = layout_of("image", image.shape, batch_axis, channel_axis, 3)
    options = new_options(_abi.TVOptions, kind, backend, device, device_memory_limit)
    options.lambda_ = number("weight", weight)
    options.tolerance = number("tol", tol)
    options.iterations = iterations = integer("max_num_iter", max_num_iter, 0, 2**31 - 1)
    options.anisotropic = not isotropic
    options.nonnegative = bool(nonnegative)
    options.step_divisor = integer("step_divisor", step_divisor)

    if iterations:
        warn_of_small_weight(options.lambda_, kind, image)

    scan = _scan_for(options, layout) if wants_scan(kind, image, check_finite) else None
    if options.tolerance or return_info or scan:
        kind.refuse_capture("a call with tol, return_info or check_finite")
    update = None if state is None else StateUpdate(state, options, kind, layout)
    images = Images(kind, layout, image, out, scan=scan, has_planes=True)
    with Run(_JOB, kind, options, layout.count * layout.pixels * iterations, progress) as run:
        if update is None:
            reports = _FGP.denoise(run, images, options, return_info)
        else:
            with update.committed_after(run):
                reports = _FGP.denoise(run, images, options, return_info, update.point_at)

    if reports is None:
        return images.result()
    return images.result(), info_of(reports)


def info_of(reports: Array) -> TVInfo:
    return TVInfo(reports["iterations"][()], reports["change"][()], reports["stopped"] != 0)


def _scan_for(options: _abi.TVOptions, layout: Layout) -> Scan:
    """An isotropic step is divided by its length, so it must be finite. Others are only clipped."""
    divisor = 8 if len(layout.image) == 2 else options.step_divisor
    if options.anisotropic or not (options.iterations and divisor * options.lambda_ > 0):
        return Scan()
    rate = _RATE_FOR_LESS if options.lambda_ < _LEAST_WEIGHT else 1 / (divisor * options.lambda_)
    return Scan(rate, 0 if options.nonnegative else -inf)


def _lazily(
    image: Array,
    batch_axis: int | None,
    channel_axis: int | None,
    halo: int | None,
    *,
    max_num_iter: int,
    **settings: Any,
) -> Array:
    from . import _dask, _dask_stencil

    layout = _dask.layout_of(image, batch_axis, channel_axis, 3)
    iterations = integer("max_num_iter", max_num_iter, 0, 2**31 - 1)
    # Bad settings should fail now, not on a worker. Only the worker knows its GPUs.
    here: dict[str, Any] = {**settings, "backend": "cpu", "device": None}
    tv_denoise(np.zeros(1), max_num_iter=min(iterations, 1), **here)
    if settings["tol"]:
        _dask_stencil.require_whole_images(image, layout)
    weight = float(np.float32(settings["weight"]))
    if iterations:
        warn_of_small_weight(weight, NUMPY, image)
    settings |= dict(zip(("batch_axis", "channel_axis"), range(len(layout.batch)), strict=False))
    advance = partial(_advance, **settings)
    fields = 2 * len(layout.image)
    return _dask_stencil.iterate(image, layout, advance, iterations if weight else 0, fields, halo)


def _advance(
    tile: Array, fields: Array | None, done: int, iterations: int, is_last: bool, **settings: Any
) -> Array:
    """One round on one tile of a Dask array. Its fields are the components of dual and of lead."""
    layout = Layout(
        "image", tile.shape, settings.get("batch_axis"), settings.get("channel_axis"), 3
    )
    component_axis = len(layout.batch)
    state = TVState(resume=bool(done) or not is_last, num_iter=done)
    if fields is not None:
        # Copies, since the state is updated in place and Dask may need its chunk again.
        both = fields.reshape(2, -1, *layout.batch, *layout.image)
        state.dual, state.lead = (np.moveaxis(field, 0, component_axis).copy() for field in both)
        settings["check_finite"] = False
    # Converted here, since the caller has had any warning about integers already.
    if tile.dtype.kind != "f":
        settings["out"] = tile = tile.astype(np.float32, order="C")
    result = tv_denoise(
        tile, max_num_iter=iterations, state=state if state.resume else None, **settings
    )
    if is_last:
        return result
    kept: list[Array] = [state.dual, state.lead]
    return np.concatenate(
        [np.moveaxis(field, component_axis, 0).reshape(-1, *layout.shape) for field in kept]
    )
