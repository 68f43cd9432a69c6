"""Total-variation denoising."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from . import _abi
from ._errors import integer, number
from ._job import Backend, Job, Progress, new_options
from ._kinds import Array, Kind, admit, admit_beside, is_dask, require_finite
from ._layout import Buffers, Layout, layout_of

_JOB = Job(
    "tv_denoise",
    _abi.library.recore_tv_denoise,
    {"lambda": "weight", "tolerance": "tol", "input": "image", "output": "out"},
)


@dataclass(eq=False)
class TVState:
    """Carries `tv_denoise` from one call to the next. Each call reads it, then updates it.

    Parameters
    ----------
    resume : bool
        False: each call is a new run that starts from the last one's dual field, which saves
        iterations on a similar image. True: the calls form one run, on one image with one weight,
        and give the result of a single call with all their iterations.

    Attributes
    ----------
    dual : array or None
        The dual field, on the image's device: the batch and channel axes, then a component for
        each spatial axis (the last axis first), then the spatial axes.
    lead : array or None
        The dual field as carried ahead by momentum. Kept only to resume.
    num_iter : int
        How many iterations the run has had. Counted only to resume.
    """

    resume: bool = False
    dual: Array | None = field(default=None, repr=False)
    lead: Array | None = field(default=None, repr=False)
    num_iter: int = 0

    def clear(self) -> None:
        """Frees the fields, so that the next call starts afresh."""
        self.dual, self.lead, self.num_iter = None, None, 0


class TVInfo(NamedTuple):
    """How a run ended. With a batch or channel axis, each field is a NumPy array over those."""

    num_iter: Any
    """How many iterations this call did."""
    change: Any
    """The relative change at the last check, or 0 without a tolerance."""
    converged: Any
    """Whether the tolerance ended the run."""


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
    image : NumPy, CuPy, PyTorch or Dask array
        Real numbers, on up to three spatial axes that are longer than 1. Integers keep their
        values: they are not scaled to the range from 0 to 1.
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
    state : TVState, optional
        For a warm start, or to resume a run.
    return_info : bool
        Also return how the run ended.
    check_finite : bool, optional
        Refuse NaN and infinity. By default on for host arrays, and off for device arrays, where
        it makes the call wait.
    progress : bool or callable
        True shows a bar. A function gets the fraction done, and cancels the job by raising.
    backend : {"auto", "cpu", "cuda"}
        Where a host array is processed.
    device : int, optional
        The GPU for a host array. By default the current one.
    device_memory_limit : int, optional
        The most GPU memory to take, in bytes. A host volume that needs more, or more than is
        free, goes through the GPU in slabs, with the same result.
    step_divisor : {12, 26}
        A 3D step is ``1 / (step_divisor * weight)``. 26 matches CCPi before its release 23.
    halo : int, optional
        For a Dask array: the most that chunks overlap. They exchange their borders every
        ``halo - 1`` iterations. By default an eighth of a side.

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
        from . import _dask

        _dask.refuse(out=out, state=state, return_info=return_info, progress=progress)
        return _dask.tv_denoise(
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

    kind, image = admit("image", image)
    layout = layout_of("image", image.shape, batch_axis, channel_axis, 3)
    options = new_options(_abi.TVOptions, kind, backend, device)
    options.lambda_ = number("weight", weight)
    options.tolerance = number("tol", tol)
    options.iterations = iterations = integer("max_num_iter", max_num_iter, 0, 2**31 - 1)
    options.batch = layout.count
    options.anisotropic = not isotropic
    options.nonnegative = bool(nonnegative)
    options.step_divisor = integer("step_divisor", step_divisor)
    if device_memory_limit is not None:
        options.device_memory_limit = integer("device_memory_limit", device_memory_limit, 1)

    buffers = Buffers(kind, layout, image, out)
    require_finite(kind, "image", buffers.source, check_finite)
    reports = np.zeros(layout.batch, _abi.TVReport) if return_info else None
    depth, height, width = (1, *layout.image)[-3:]
    call = (
        kind.address(buffers.source),
        kind.address(buffers.target),
        width,
        height,
        depth,
        options,
        None if reports is None else reports.ctypes.data,
    )
    work = layout.count * layout.pixels * iterations
    if state is None:
        _JOB.run([call], options, kind, work, progress)
    else:
        with _updating(state, options, kind, layout):
            _JOB.run([call], options, kind, work, progress)

    if reports is None:
        return buffers.result()
    info = TVInfo(reports["iterations"][()], reports["change"][()], reports["stopped"] != 0)
    return buffers.result(), info


@contextmanager
def _updating(
    state: TVState, options: _abi.TVOptions, kind: Kind, layout: Layout
) -> Iterator[None]:
    """Points `options` at the state's fields, for a job that updates them in place."""
    if not isinstance(state, TVState):
        raise TypeError(f"state is a {type(state).__name__}, but must be a recore.TVState")
    if state.resume and options.tolerance:
        raise ValueError("a run that is resumed cannot have a tol: its checks would start anew")
    if state.resume and (state.dual is None) != (state.lead is None):
        raise ValueError("to resume, a state needs both dual and lead: set resume from the start")
    shape = (*layout.batch, len(layout.image), *layout.image)

    def prepare(name: str, array: Array | None) -> tuple[Array, int | None]:
        if array is None:
            return kind.empty(shape, "float32"), None
        array = admit_beside(kind, name, array)
        if array.shape != shape:
            raise ValueError(
                f"{name} has shape {tuple(array.shape)}, but this image needs {shape}: "
                "use a new TVState for another shape"
            )
        if not (kind.is_dense(array, "float32") and kind.is_writable(array)):
            array = kind.converted(array, "float32")
        return array, kind.address(array)

    dual, options.initial_dual = prepare("state.dual", state.dual)
    options.final_dual = kind.address(dual)
    lead, num_iter = None, 0
    if state.resume:
        lead, options.initial_lead = prepare("state.lead", state.lead)
        options.final_lead = kind.address(lead)
        options.iterations_done = num_iter = integer("state.num_iter", state.num_iter)
        num_iter += options.iterations if options.lambda_ else 0
    try:
        yield
    except BaseException:
        # A refusal touches nothing, but a job that was cut off may leave the fields half written.
        if _abi.library.recore_last_status() != _abi.INVALID_ARGUMENT:
            state.clear()
        raise
    state.dual, state.lead, state.num_iter = dual, lead, num_iter
