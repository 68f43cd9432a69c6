"""Patch selection, and total variation over the neighbours that it finds."""

from typing import Any, NamedTuple

import numpy as np

from . import _abi
from ._errors import integer, magnitude, number
from ._job import Backend, Job, Progress, Run, new_options
from ._kinds import NUMPY, Array, require_finite
from ._layout import layout_of
from ._mistakes import warn_of_small_weight
from ._pytorch import never_compiled
from ._scan import SQUARE_GAIN
from ._whole import HostImages, admit_whole

_SELECT = Job("patch_select", {"input": "image", "neighbours": "num_neighbours"})
_DENOISE = Job("nltv_denoise", {"lambda": "weight", "input": "image", "output": "out"})
# By the number of axes. The time grows with the number of pixels within each.
_SEARCH_RADIUS, _PATCH_RADIUS = {2: 7, 3: 3}, {2: 2, 3: 1}
# The ratio of the library's defaults.
_H_PER_WEIGHT = 4.5


class Neighbours(NamedTuple):
    """Each pixel's most alike pixels, best first, in NumPy arrays.

    Places left over have index 0 and weight 0.
    """

    indices: Any
    """uint16 of shape ``(axes, neighbours, *image)``, so ``image[tuple(indices)]`` are their values."""
    weights: Any
    """float32 of shape ``(neighbours, *image)``."""


@never_compiled
def patch_select(
    image: Array,
    h: float,
    *,
    num_neighbours: int = 15,
    search_radius: int | None = None,
    patch_radius: int | None = None,
    check_finite: bool | None = None,
    progress: Progress = False,
    backend: Backend = "auto",
    device: int | None = None,
) -> Neighbours:
    """Find for each pixel those nearby whose patches are most like its own, for `nltv_denoise`.

    Parameters
    ----------
    image : NumPy, CuPy or PyTorch array
        One image or volume, with sides up to 65,536. Axes of length 1 are dropped, down to two.
    h : float
        A neighbour's weight is ``exp(-distance / h**2)``, where the distance sums the squared
        differences of two patches under a bell of height 1. Start near 4 times the noise's
        standard deviation. Identical patches are left out.
    num_neighbours : int
        How many each pixel gets.
    search_radius, patch_radius : int, optional
        How far a neighbour may lie, and how far a patch reaches from its middle. By default 7 and
        2 in an image, and 3 and 1 in a volume.
    check_finite, progress, backend, device
        As for `tv_denoise`.

    References
    ----------
    Elmoataz, Lezoray and Bougleux, "Nonlocal discrete regularization on weighted graphs: a
    framework for image and manifold processing", IEEE Transactions on Image Processing 17(7), 2008.
    """
    kind, image = admit_whole("patch_select", "image", image)
    shape = layout_of("image", image.shape, None, None, 3).image
    options = new_options(_abi.METHOD_OPTIONS["patch_select"], kind, backend, device)
    options.h = number("h", h)
    search = _SEARCH_RADIUS[len(shape)] if search_radius is None else search_radius
    patch = _PATCH_RADIUS[len(shape)] if patch_radius is None else patch_radius
    options.search_radius = integer("search_radius", search)
    options.patch_radius = integer("patch_radius", patch)
    count = integer("num_neighbours", num_neighbours, 1)
    warn_of_small_weight(options.h, kind, image, "h")
    source = kind.dense(image, "float32")
    require_finite(kind, "image", source, check_finite)

    indices = np.empty((len(shape), count, *shape), np.uint16)
    found = Neighbours(indices, np.empty(indices.shape[1:], np.float32))
    work = found.weights[0].size * (2 * options.search_radius + 1) ** len(shape)
    with Run(_SELECT, kind, options, work, progress) as run:
        run.call(_abi.library.recore_patch_select, kind.address(source), *_tables(found), options)
    return found


@never_compiled
def nltv_denoise(
    image: Array,
    weight: float,
    *,
    neighbours: Neighbours | None = None,
    max_num_iter: int = 3,
    channel_axis: int | None = None,
    batch_axis: int | None = None,
    out: Array | None = None,
    check_finite: bool | None = None,
    progress: Progress = False,
) -> Array:
    """Denoise by non-local total variation, which keeps textures and repeated detail.

    The iterations run on the CPU. Device arrays go through copies, for which the call waits.

    Parameters
    ----------
    image : NumPy, CuPy or PyTorch array
        An image or a volume.
    weight : float
        In the image's own units. Start near the noise's standard deviation.
    neighbours : Neighbours, optional
        From `patch_select`, on this image or a cleaner one of the same scene. They serve every
        image of a batch. By default each image gets its own, with an `h` of ``4.5 * weight``.
    max_num_iter : int
        2 to 5 are enough.
    channel_axis, batch_axis, out, check_finite, progress
        As for `tv_denoise`, and so is the result.

    References
    ----------
    Elmoataz, Lezoray and Bougleux, "Nonlocal discrete regularization on weighted graphs: a
    framework for image and manifold processing", IEEE Transactions on Image Processing 17(7), 2008.
    """
    images = HostImages("nltv_denoise", image, out, (batch_axis, channel_axis), 3)
    layout = images.layout
    options = new_options(_abi.METHOD_OPTIONS["nltv"], NUMPY, "auto", None)
    options.lambda_ = magnitude("weight", weight)
    options.iterations = integer("max_num_iter", max_num_iter, 0, 2**31 - 1)
    if neighbours is not None:
        neighbours = _admit_neighbours(neighbours, layout.image)
    images.scan(check_finite, SQUARE_GAIN)
    if not (options.lambda_ and options.iterations):
        return images.result()
    warn_of_small_weight(options.lambda_, images.kind, images.image)

    with Run(_DENOISE, NUMPY, options, layout.pixels * options.iterations, progress) as run:
        for one in images.stack.reshape(-1, *layout.image):
            found = neighbours or patch_select(
                one, _H_PER_WEIGHT * options.lambda_, check_finite=False
            )
            arguments = NUMPY.address(one), NUMPY.address(one), *_tables(found), options
            run.call(_abi.library.recore_nltv_denoise, *arguments, share=1 / layout.count)
    return images.result()


def _admit_neighbours(neighbours: Neighbours, shape: tuple[int, ...]) -> Neighbours:
    if not isinstance(neighbours, tuple) or len(neighbours) != 2:
        raise TypeError("neighbours must be the indices and weights that patch_select gives")
    indices, weights = map(np.asarray, neighbours)
    if weights.shape[1:] != shape or indices.shape != (len(shape), *weights.shape):
        raise ValueError(
            f"neighbours has indices of shape {indices.shape} and weights of shape "
            f"{weights.shape}, which do not fit an image of shape {shape}"
        )
    narrow = np.require(indices, np.uint16, ("C", "ALIGNED"))
    if narrow is not indices and not np.array_equal(narrow, indices):
        raise ValueError("neighbours has indices that are not whole numbers from 0 to 65535")
    return Neighbours(narrow, NUMPY.dense(weights, "float32"))


def _tables(neighbours: Neighbours) -> tuple[int | None, ...]:
    """The library's arguments from `x` to `neighbours`."""
    z, y, x = (None, *map(NUMPY.address, neighbours.indices))[-3:]
    count, *shape = neighbours.weights.shape
    depth, height, width = (1, *shape)[-3:]
    return x, y, z, NUMPY.address(neighbours.weights), width, height, depth, count
