"""Pictures for the C examples, which read and write plain PGM and PPM.

usage: pictures.py samples FOLDER    writes the photographs that they start from
       pictures.py results FOLDER    turns what they wrote, NAME-result.pgm or .ppm, into NAME.png
"""

import sys
from pathlib import Path

from PIL import Image

# All come with scikit-image, under CC0: camera by Lav Varshney, chelsea by Stefan van der Walt,
# coffee by Rachel Michetti, cell by Paul Müller and others, microaneurysms by Andreas Maier.
SAMPLES = ["camera", "chelsea", "coffee", "cell", "microaneurysms"]


def write_samples(folder: Path) -> None:
    from skimage import data

    folder.mkdir(parents=True, exist_ok=True)
    for name in SAMPLES:
        pixels = getattr(data, name)()
        Image.fromarray(pixels).save(folder / f"{name}.{'pgm' if pixels.ndim == 2 else 'ppm'}")


def convert_results(folder: Path) -> None:
    for result in sorted(folder.glob("*-result.p[gp]m")):
        picture = folder / f"{result.stem.removesuffix('-result')}.png"
        Image.open(result).save(picture)
        result.unlink()
        print(f"picture: {picture}")


if __name__ == "__main__":
    {"samples": write_samples, "results": convert_results}[sys.argv[1]](Path(sys.argv[2]))
