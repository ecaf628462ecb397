"""Exact one-sided 95 % bounds: Clopper-Pearson for shares, Garwood for counts."""

from scipy.special import bdtr, betaincinv, gammaincinv

RISK = 0.05


def share_bounds(hits: float, total: float) -> tuple[float, float]:
    """The lower and the upper bound on the share that `hits` of `total` estimates."""
    low = betaincinv(hits, total - hits + 1, RISK) if hits else 0
    high = betaincinv(hits + 1, total - hits, 1 - RISK) if hits < total else 1
    return float(low), float(high)


def count_bounds(count: float) -> tuple[float, float]:
    """The lower and the upper bound on the mean of a Poisson count."""
    low = gammaincinv(count, RISK) if count else 0
    return float(low), float(gammaincinv(count + 1, 1 - RISK))


def sign_test(wins: int, losses: int) -> float:
    """The chance of so few wins among the pairs that differ, were both equally likely."""
    return float(bdtr(wins, wins + losses, 0.5)) if losses else 1.0
