"""Looks an image over for values that would fill a filter's result with NaN."""

from math import inf

from ._kinds import Array, Kind

# Anything from here on rounds to infinity in float32.
_OVERFLOW = 2.0**128 - 2.0**103
# For a filter that squares differences, which must therefore stay below about 1e18.
SQUARE_GAIN = 3e20


class Scan:
    """Takes the image piece by piece.

    The filter raises pixels to `floor`, and multiplies their differences by `gain`. That is 0 if
    an infinite product does it no harm.
    """

    def __init__(self, gain: float = 0, floor: float = -inf, name: str = "image") -> None:
        self._gain, self._floor, self._name = gain and max(gain, 1), floor, name
        self.least, self._most = inf, -inf

    def add(self, kind: Kind, piece: Array) -> None:
        for least, most in kind.extremes(piece):
            if not -_OVERFLOW < least <= most < _OVERFLOW:
                raise ValueError(f"{self._name} holds NaN or infinity (as float32)")
            self.least, self._most = min(self.least, least), max(self._most, most)
            if (self._most - max(self.least, self._floor)) * self._gain >= _OVERFLOW:
                raise ValueError(
                    f"{self._name} has values from {self.least:.4g} to {self._most:.4g}, which at "
                    "this weight overflow float32. If one of them marks missing data, replace it."
                )
