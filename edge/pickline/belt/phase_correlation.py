"""The true shift of a belt whose ribs, or evenly spaced pieces, match at several.

A pattern that repeats fills few frequencies. Phase correlation gives each frequency one vote, so whatever does not
repeat decides: the grain, a scuff, one piece. It costs more than a plain correlation, and is used only to settle ties.
"""

import numpy as np

from pickline.arrays import Floats
from pickline.belt.motion import PADDED, SHIFTS, local_maxima
from pickline.belt.thumbnail import COLUMNS, PLAIN, ROWS, Thumbnail, clipped

LEAST_MATCH = 0.035
"""Noise and ribs alone give up to about 0.015, and one piece 0.06 or more."""
LEAST_SHARE = 0.35
TAPER = 0.2
"""Of the window, at each end. A pattern that is cut off sharply leaks into all frequencies."""
FINEST_WAVES = 0.25
"""To a column. Finer ones are mostly the aliases of sharp edges."""

_FROM_END = np.minimum(np.arange(COLUMNS), np.arange(COLUMNS)[::-1]) / (COLUMNS * TAPER)
_TAPER = (np.sin(np.minimum(_FROM_END, 1) * np.pi / 2) ** 2).astype(np.float32)
_LOW_PASS = np.exp(-((np.fft.rfftfreq(PADDED) / FINEST_WAVES) ** 2))
_COMMON_VIEW = np.correlate(_TAPER, _TAPER, "full")[COLUMNS - 1 + SHIFTS] / (_TAPER @ _TAPER)


def possible_shifts(before: Thumbnail, after: Thumbnail) -> dict[float, float]:
    """Each with its share of the best one's match.

    There is one as a rule, several for identical pieces on a featureless belt, and none where ribs are all there is.
    """
    earlier = _spectrum(before)
    later = _spectrum(after)
    power = abs(earlier) ** 2 + abs(later) ** 2
    votes = (later * earlier.conj() / (power + np.median(power[::3, ::3]) + 1)).mean(axis=0)
    match = np.fft.irfft(votes * _LOW_PASS / _LOW_PASS.mean(), PADDED).take(SHIFTS)
    tops = local_maxima(match, LEAST_MATCH / 3)
    if not any(top.height >= LEAST_MATCH for top in tops):
        return {}
    # A long shift leaves the pictures less in common, which is no evidence against it.
    heights = [top.height / np.interp(top.shift, SHIFTS, _COMMON_VIEW) for top in tops]
    shares = {top.shift: float(height / max(heights)) for top, height in zip(tops, heights, strict=True)}
    return {shift: share for shift, share in shares.items() if share >= LEAST_SHARE}


def _spectrum(thumbnail: Thumbnail) -> Floats:
    return np.fft.rfft2(clipped(thumbnail.edges, PLAIN) * _TAPER, (ROWS, PADDED))
