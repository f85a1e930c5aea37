"""Figures as the reports write them. The console's format.js rounds in the same way."""

from decimal import ROUND_HALF_UP, Decimal


def rounded(value: float) -> Decimal:
    """A mass or a value, to two decimals. One under a hundredth gets four, so that it does not read as nothing."""
    return _half_up(value, 4 if 0 < value < 0.01 else 2)


def amount(value: float) -> str:
    return f"{rounded(value):,}"


def percent(share: float) -> str:
    return f"{_half_up(100 * share, 1)}%"


def _half_up(value: float, decimals: int) -> Decimal:
    return Decimal(repr(value)).quantize(Decimal(1).scaleb(-decimals), ROUND_HALF_UP)
