"""Writes calls of recore_denoise, each with what the Python package gives for it, as Octave code."""

import sys
from pathlib import Path

import numpy as np

from recore import regularisers as reg


def octave(array):
    """MATLAB's first axis is our last, so the values keep their order."""
    return f"reshape({array.ravel().tolist()}, {list(array.shape[::-1])})"


rng = np.random.default_rng(1)
f, volume, guide = (rng.random(shape, "f4") for shape in [(6, 9), (3, 5, 7), (3, 5, 7)])
cpu, flags = {"backend": "cpu"}, {"isotropic": False, "nonnegative": True, "backend": "cpu"}
FLAGS = "'Anisotropic', true, 'Nonnegative', true"
CASES = {
    "f, 'rof', 0.1": reg.rof_denoise(f, 0.1, **cpu),
    "volume, 'rof', 1, 'Weights', guide, 'TimeStep', 0.02": reg.rof_denoise(
        volume, guide, time_step=0.02, **cpu
    ),
    f"f - 0.5, 'pd', 0.1, 'Lipschitz', 9, {FLAGS}": reg.pd_denoise(
        f - 0.5, 0.1, lipschitz=9, **flags
    ),
    "volume, 'sb', 0.1, 'Iterations', 4, 'Anisotropic', true": reg.sb_denoise(
        volume, 0.1, max_num_iter=4, isotropic=False, **cpu
    ),
    "f, 'tgv', 0.1, 'SecondLambda', 0.05": reg.tgv_denoise(f, 0.1, second_weight=0.05, **cpu),
    "volume, 'tgv', 0.1": reg.tgv_denoise(volume, 0.1, **cpu),
    "volume, 'llt', 0.1, 'Slices', true": reg.llt_denoise(volume, 0.1, batch_axis=0, **cpu),
    "f, 'ndf', 0.1": reg.ndf_denoise(f, 0.1, **cpu),
    "volume, 'ndf', 9, 'Sigma', 0.2, 'Penalty', 'tukey'": reg.ndf_denoise(
        volume, 9, sigma=0.2, penalty="tukey", **cpu
    ),
    "volume, 'diff4', 2, 'Sigma', 0.1": reg.diff4_denoise(volume, 2, sigma=0.1, **cpu),
    f"volume, 'dtv', 0.1, 'Reference', guide, {FLAGS}": reg.dtv_denoise(
        volume, 0.1, reference=guide, **flags
    ),
    "volume, 'nltv', 0.2, 'Indices', at, 'Weights', weights": reg.nltv_denoise(
        volume, 0.2, neighbours=reg.patch_select(guide, 1, **cpu)
    ),
    "256 * volume, 'tnv', 20": reg.tnv_denoise(256 * volume, 20, channel_axis=0),
}

lines = [
    f"f = {octave(f)}; volume = {octave(volume)}; guide = {octave(guide)};",
    "[at, weights] = recore_patch_select(guide, 1, 'Backend', 'cpu'); cases = {};",
    *(f"cases(end + 1, :) = {{{{{call}}}, {octave(it)}}};" for call, it in CASES.items()),
]
Path(sys.argv[1]).write_text("\n".join(lines))
