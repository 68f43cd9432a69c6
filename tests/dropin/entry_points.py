"""Calls the functions of libcilreg.so and libcilregcuda.so by the names of their parameters."""

import ctypes

import numpy as np

# Each denoiser's symbols on the CPU and the GPU.
DENOISERS = {
    "rof": ("TV_ROF_CPU_main", "TV_ROF_GPU_main"),
    "fgp": ("TV_FGP_CPU_main", "TV_FGP_GPU_main"),
    "pd": ("PDTV_CPU_main", "TV_PD_GPU_main"),
    "sb": ("SB_TV_CPU_main", "TV_SB_GPU_main"),
    "tgv": ("TGV_main", "TGV_GPU_main"),
    "llt": ("LLT_ROF_CPU_main", "LLT_ROF_GPU_main"),
    "ndf": ("Diffusion_CPU_main", "NonlDiff_GPU_main"),
    "diff4": ("Diffus4th_CPU_main", "Diffus4th_GPU_main"),
    "dtv": ("dTV_FGP_CPU_main", "dTV_FGP_GPU_main"),
}
# Ordinary values of its numbers, in order.
NUMBERS = {
    "rof": {"lam": 0.3, "n": 12, "tau": 0.01, "epsil": 0.0},
    "fgp": {"lam": 0.1, "n": 12, "epsil": 0.0, "aniso": 0, "nonneg": 0},
    "pd": {"lam": 0.1, "n": 12, "epsil": 0.0, "lipschitz": 14.0, "aniso": 0, "nonneg": 0},
    "sb": {"lam": 0.1, "n": 12, "epsil": 0.0, "aniso": 0},
    "tgv": {"lam": 0.5, "alpha1": 0.2, "alpha0": 0.05, "n": 12, "lipschitz": 14.0, "epsil": 0.0},
    "llt": {"lam": 0.3, "lam_llt": 0.1, "n": 12, "tau": 0.004, "epsil": 0.0},
    "ndf": {"lam": 0.003, "sigma": 0.7, "n": 12, "tau": 0.1, "penalty": 2, "epsil": 0.0},
    "diff4": {"lam": 0.8, "sigma": 0.3, "n": 12, "tau": 0.002, "epsil": 0.0},
    "dtv": {"lam": 0.1, "n": 12, "epsil": 0.0, "eta": 0.4, "aniso": 0, "nonneg": 0},
}
UNTOUCHED = 77


def noise(*shape, seed=0):
    """From -0.25 to 0.75, and the same with every NumPy."""
    return np.random.RandomState(seed).uniform(-0.25, 0.75, shape).astype("f4")


def untouched(*shape, dtype="f4"):
    return np.full(shape, UNTOUCHED, dtype)


def to_c(argument):
    if isinstance(argument, np.ndarray):
        return argument.ctypes
    return ctypes.c_float(argument) if isinstance(argument, float) else argument


def sides(image, depth_in_2d):
    return [*image.shape[::-1], depth_in_2d][:3]


class Library:
    def __init__(self, folder, gpu):
        self.gpu = gpu
        self.functions = ctypes.CDLL(folder / ("libcilregcuda.so" if gpu else "libcilreg.so"))

    def call(self, symbol, *arguments):
        function = self.functions[symbol]
        function.restype = ctypes.c_int if self.gpu else ctypes.c_float
        return function(*map(to_c, arguments))

    def symbol(self, method):
        return DENOISERS[method][self.gpu]

    def arguments(self, method, image, **changes):
        """A denoiser's, by name and in order."""
        reference = {"reference": noise(*image.shape, seed=1)} if method == "dtv" else {}
        return {
            "input": image,
            **reference,
            "output": untouched(*image.shape),
            "info": untouched(2),
            **NUMBERS[method],
            **({"device": 0} if self.gpu else {}),
            **dict(zip(("dimX", "dimY", "dimZ"), sides(image, 1), strict=True)),
        } | changes

    def attempt(self, method, arguments):
        """The denoiser's status."""
        values = list(arguments.values())
        if method == "rof" and not self.gpu:
            lam = arguments["lam"]
            values[3:4] = [np.float32([lam]), 0] if np.isscalar(lam) else [lam, 1]
        return self.call(self.symbol(method), *values)

    def denoise(self, method, image, **changes):
        """The output and the infovector."""
        arguments = self.arguments(method, image, **changes)
        assert self.attempt(method, arguments) == 0
        return arguments["output"], arguments["info"]

    def attempt_patch_select(self, image, search=5, radius=1, neighbours=4, h=0.7):
        """Its status, and the tables x, y, z and weights."""
        shape = (max(neighbours, 1), *image.shape)
        x, y, z = untouched(3, *shape, dtype="u2")
        weights, numbers = untouched(*shape), (search, radius, neighbours, h)
        if self.gpu:
            arguments = x, y, weights, *image.shape[::-1], *numbers, 0
            return self.call("PatchSelect_GPU_main", image, *arguments), (x, y, z, weights)
        arguments = x, y, z, weights, *sides(image, 0), *numbers
        return self.call("PatchSelect_CPU_main", image, *arguments), (x, y, z, weights)

    def patch_select(self, image, **numbers):
        status, tables = self.attempt_patch_select(image, **numbers)
        assert status == (0 if self.gpu else 1)
        return tables

    def first_written(self, symbol, output, *arguments):
        """Calls a function that returns the first value of its output."""
        assert self.call(symbol, *arguments) == output.flat[0] != UNTOUCHED
        return output

    def nltv(self, image, tables, lam=0.1, switch=0, output=None):
        output = untouched(*image.shape) if output is None else output
        numbers = *sides(image, 0), len(tables[3]), lam, 2, switch
        return self.first_written("Nonlocal_TV_CPU_main", output, image, output, *tables, *numbers)

    def tnv(self, channels, start=0, tolerance=0.0):
        output, numbers = np.full_like(channels, start), (0.1, 12, tolerance, *sides(channels, 0))
        return self.first_written("TNV_CPU_main", output, channels, output, *numbers)

    def energy(self, image, original, kind):
        output = untouched(1)
        arguments = image, original, output, 0.1, kind, *image.shape[::-1]
        return self.first_written(f"TV_energy{image.ndim}D", output, *arguments)

    def scale(self, image, height, width):
        output, numbers = untouched(height, width), (*image.shape[::-1], width, height)
        return self.first_written("Im_scale2D", output, image, output, *numbers)


def ordinary_results(library):
    """For each method, arrays that depend on all of its arguments."""
    image, volume = noise(12, 17), noise(4, 6, 7)
    for method, numbers in NUMBERS.items():
        flags = [{flag: 1} for flag in ("aniso", "nonneg") if flag in numbers]
        runs = [(image, {}), (volume, {}), *((image, flag) for flag in flags)]
        yield method, [library.denoise(method, array, **changes)[0] for array, changes in runs]
    x, y, z, weights = library.patch_select(image)
    yield "patch", [x / 17, y / 12, weights]
    if not library.gpu:
        yield "weighted rof", [library.denoise("rof", image, lam=noise(12, 17, seed=2) + 0.25)[0]]
        yield "nltv", [library.nltv(image, (x, y, z, weights))]
        yield "tnv", [library.tnv(volume), library.tnv(volume, tolerance=0.3)]
        pairs = (image, image / 2), (volume, volume / 2)
        yield "energy", [library.energy(*pair, kind) / 50 for pair in pairs for kind in (1, 2)]
        yield "scale", [library.scale(image, 7, 25)]


def samples(array):
    """A few of its values, from all over."""
    return array.ravel()[:: max(1, array.size // 7)].tolist()
