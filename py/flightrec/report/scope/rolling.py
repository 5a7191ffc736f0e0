"""The rolling average, minimum and maximum, for whole arrays at a time.

    average = ratio * average + (1 - ratio) * sample
    maximum = max(sample, ratio * maximum + (1 - ratio) * sample), and the minimum likewise

Divided by the powers of `ratio`, the first is a running sum; and the distance of the others from it
is a running maximum.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_WIDEST_EXPONENT = 200.0  # of e: the powers, times a sample, stay within a double
_LONGEST_BLOCK = 65536


class Rolling:
    """Goes on from one call to the next. A NaN gives NaN, and leaves the state as it was."""

    def __init__(self, ratio: float) -> None:
        self._ratio = max(ratio, 1e-9)
        decay = max(-math.log(self._ratio), _WIDEST_EXPONENT / _LONGEST_BLOCK)
        self._powers = self._ratio ** np.arange(1.0, 1 + int(_WIDEST_EXPONENT / decay))
        self._state: tuple[float, float, float] | None = None

    def extend(self, samples: Floats) -> Floats:
        """Three rows: average, minimum, maximum."""
        result = np.full((3, len(samples)), np.nan)
        places = np.flatnonzero(np.isfinite(samples))
        for start in range(0, len(places), len(self._powers)):
            block = places[start : start + len(self._powers)]
            result[:, block] = self._block(samples[block])
        return result

    def _block(self, samples: Floats) -> tuple[Floats, Floats, Floats]:
        mean, low, high = self._state or (samples[0],) * 3
        powers = self._powers[: len(samples)]
        average = mean + (1 - self._ratio) * powers * np.cumsum((samples - mean) / powers)
        above = (samples - average) / powers
        lows = average + powers * np.minimum(low - mean, np.minimum.accumulate(above))
        highs = average + powers * np.maximum(high - mean, np.maximum.accumulate(above))
        self._state = average[-1], lows[-1], highs[-1]
        return average, lows, highs
