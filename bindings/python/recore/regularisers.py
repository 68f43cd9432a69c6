"""Every method of the CCPi regularisation toolkit, with the conventions of `recore.tv_denoise`.

=================  ======================================================================
`tv_denoise`       Total variation (TV) by fast gradient projection. Try it first.
`pd_denoise`       TV by the primal-dual method.
`sb_denoise`       TV by split Bregman iteration.
`rof_denoise`      TV by explicit steps, with a weight for each pixel.
`tgv_denoise`      Total generalised variation, for ramps as well as edges.
`llt_denoise`      TV with a second-order term.
`ndf_denoise`      Linear and nonlinear diffusion.
`diff4_denoise`    Fourth-order diffusion, for smooth shapes.
`dtv_denoise`      TV that spares the edges of a second image.
`nltv_denoise`     Non-local TV, for textures. `patch_select` finds its neighbours.
`tnv_denoise`      Total nuclear variation, for channels that share their edges.
=================  ======================================================================

A function with ``**common`` takes every kind of array that `tv_denoise` does, and these of its
arguments: `tol`, `channel_axis`, `batch_axis`, `out`, `return_info`, `check_finite`, `progress`,
`backend`, `device` and `device_memory_limit`. Integers keep their values, and results are float32.
"""

from ._measures import resize, tv_energy
from ._nonlocal import Neighbours, nltv_denoise, patch_select
from ._stencils import (
    diff4_denoise,
    dtv_denoise,
    llt_denoise,
    ndf_denoise,
    pd_denoise,
    rof_denoise,
    sb_denoise,
    tgv_denoise,
)
from ._tnv import tnv_denoise
from ._tv import tv_denoise

__all__ = [
    "Neighbours",
    "diff4_denoise",
    "dtv_denoise",
    "llt_denoise",
    "ndf_denoise",
    "nltv_denoise",
    "patch_select",
    "pd_denoise",
    "resize",
    "rof_denoise",
    "sb_denoise",
    "tgv_denoise",
    "tnv_denoise",
    "tv_denoise",
    "tv_energy",
]

# Pickles name a class by its module, and this one's name is the one that lasts.
Neighbours.__module__ = __name__
