"""Makes the pictures in docs/images from photographs that come with scikit-image.

usage: gallery.py FOLDER
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from skimage import data, draw, filters, measure, metrics, morphology, transform

import recore

Panels = dict[str, Any]

PANEL_INCHES = 3.0
DPI = 100


def denoising() -> Figure:
    clean = data.camera()[60:360, 130:430] / 255
    noisy = clean + np.random.default_rng(0).normal(0, 0.1, clean.shape)
    denoised = recore.tv_denoise(noisy, weight=0.08, max_num_iter=200)
    return before_and_after(clean, {"With added noise": noisy, "tv_denoise": denoised})


def despeckling() -> Figure:
    clean = data.cell()[230:530, 250:550] / 255
    speckled = clean * np.random.default_rng(0).gamma(12, 1 / 12, clean.shape)
    filtered = recore.srad(speckled, 60, roi=np.s_[:50, :50])
    return before_and_after(clean, {"With added speckle": speckled, "srad": filtered})


def blending() -> Figure:
    eye, coffee = data.chelsea()[65:165, 115:230], data.coffee()[10:310, 140:440]
    mask = np.zeros(eye.shape[:2], bool)
    mask[draw.ellipse(50, 57, 42, 55)] = True
    top, left = 88, 90
    pasted = coffee.copy()
    pasted[top : top + mask.shape[0], left : left + mask.shape[1]][mask] = eye[mask]
    blended = recore.poisson_blend(eye, coffee, mask, offset=(top, left))
    return side_by_side({"Pasted": pasted, "poisson_blend": blended})


def box_counting() -> Figure:
    retina = data.retina()[200:1224, 190:1214]
    ridges = filters.sato(retina[..., 1] / 255, sigmas=[2, 3, 4])
    ridges[~morphology.isotropic_erosion(retina[..., 0] > 60, 15)] = 0
    faint, strong = np.quantile(ridges, [0.86, 0.97])
    vessels = filters.apply_hysteresis_threshold(ridges, faint, strong)
    vessels = morphology.skeletonize(vessels)
    sides, counts = recore.box_count(vessels)
    fit = recore.fit_box_counts(counts, min_side=8, max_side=128)

    photograph = transform.rescale(retina, 0.3, channel_axis=-1, anti_aliasing=True)
    lines = 1.0 - measure.block_reduce(vessels, 4, np.max)
    figure = side_by_side({"A retina": photograph, "Its vessels": lines}, columns=3)
    axes = figure.add_subplot(1, 3, 3)
    fitted = np.array([fit.min_side, fit.max_side])
    axes.loglog(fitted, np.exp(fit.intercept) * fitted**-fit.dimension, color="tab:red")
    axes.loglog(sides, counts, "o", color="black", markersize=4)
    axes.set_title(f"Dimension {fit.dimension:.2f} ± {fit.standard_error:.2f}")
    axes.set(xlabel="Box side, in pixels", ylabel="Occupied boxes")
    return figure


def before_and_after(clean: Any, panels: Panels) -> Figure:
    def decibels(image: Any) -> float:
        return float(metrics.peak_signal_noise_ratio(clean, image.astype(float), data_range=1))

    return side_by_side({f"{name}: {decibels(it):.1f} dB": it for name, it in panels.items()})


def side_by_side(panels: Panels, columns: int = 2) -> Figure:
    figure = Figure((columns * PANEL_INCHES, PANEL_INCHES + 0.4), DPI, layout="constrained")
    for column, (title, image) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(1, columns, column)
        axes.imshow(image, cmap="gray", vmin=0, vmax=1)
        axes.set_title(title)
        axes.set_axis_off()
    return figure


def save(figure: Figure, path: Path) -> None:
    """With a palette, which makes a third of the bytes."""
    figure.savefig(path)
    Image.open(path).convert("RGB").quantize(256).save(path, optimize=True)
    print(f"picture: {path}")


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for make in denoising, despeckling, blending, box_counting:
        save(make(), folder / f"{make.__name__.replace('_', '-')}.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
