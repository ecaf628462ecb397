"""Rows that each carry a time, turned into evenly spaced parts in a temporary file.

Loggers stamp their rows in three ways. Even stamps, rounded or not, are kept as they are. Stamps
shared by a batch of rows (whole seconds, or a buffer's arrival) only anchor even samples. Uneven
stamps are taken as the true times, and the signal is interpolated from them.
"""

import weakref
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from tempfile import TemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rig.errors import InputError
from rig.recordings.content import NO_RATE, Channel, Content, Part
from rig.tables.cells import words
from rig.tables.stamps import DAY_NS, NO_TIME, epoch_unit_ns, named_unit_ns, utc

TIME_WORDS = frozenset(
    words(
        "t ts time times timestamp datetime epoch unix unixtime utc elapsed clock millis micros "
        "sec secs seconds ms msec milliseconds microseconds zeit temps tiempo tempo tijd"
    )
)
_SECOND_NS = 10**9
_LONGEST_HOLE_NS = 25 * 10**6
"""Between uneven stamps, a longer step is a gap."""
_ANCHOR_SPACING_NS = 10 * _SECOND_NS
_SLOWEST_HZ = 0.5

Times = NDArray[np.int64]
Values = NDArray[Any]


def rises(column: Values) -> bool:
    """Whether a column with no name behaves as a clock or a counter, and not as a signal."""
    steps = np.diff(column[np.isfinite(column)].astype(float))
    if len(steps) < 2:
        return False
    return bool(np.mean(steps < 0) < 0.02 and np.sum(steps > 0) > 2 * np.sum(steps < 0))


class RowClock:
    """Turns a time column into nanoseconds. Its first rows settle the unit."""

    def __init__(self, name: str, rate_hz: float | None) -> None:
        self._name = name
        self._rate_hz = rate_hz
        self._unit_ns: float | None = None
        self._latest_ns: int | None = None
        self.dated = False

    def from_numbers(self, numbers: NDArray[np.float64]) -> Times:
        known = np.isfinite(numbers)
        if not known.any():
            return np.full(len(numbers), NO_TIME)
        self._unit_ns = self._unit_ns or self._find_unit_ns(numbers[known])
        base = float(np.floor(np.median(numbers[known])))
        known &= np.abs(numbers) < 4.6e18 / self._unit_ns
        # To the microsecond, because that is all that a double keeps of a Unix time.
        offsets_us = np.where(known, numbers - base, 0) * self._unit_ns / 1000
        base_ns = int(base) * int(self._unit_ns) + round(base * (self._unit_ns % 1))
        if not known.any() or abs(base_ns) > 4.6e18:
            return np.full(len(numbers), NO_TIME)
        return np.where(known, base_ns + 1000 * offsets_us.round().astype(np.int64), NO_TIME)

    def past_midnight(self, clock_ns: Times) -> Times:
        """Times of day, counting on over each midnight."""
        known = clock_ns != NO_TIME
        if known.any():
            latest_ns = clock_ns[known][0] if self._latest_ns is None else self._latest_ns
            steps = np.diff(clock_ns[known], prepend=latest_ns)
            clock_ns = clock_ns.copy()
            clock_ns[known] -= np.cumsum(np.round(steps / DAY_NS).astype(np.int64)) * DAY_NS
            self._latest_ns = int(clock_ns[known][-1])
        return clock_ns

    def _find_unit_ns(self, numbers: NDArray[np.float64]) -> float:
        if unit_ns := epoch_unit_ns(float(np.median(numbers))):
            self.dated = True
            return unit_ns
        if unit_ns := named_unit_ns(words(self._name)):
            return unit_ns
        steps = np.abs(np.diff(numbers))
        if not steps.any():
            raise InputError(f"the time in column '{self._name}' never changes.")
        step = float(np.mean(steps[steps <= 3 * np.median(steps[steps > 0])]))
        if self._rate_hz:
            fitting_ns = _SECOND_NS / self._rate_hz / step
            if near := [unit for unit in (1e9, 1e6, 1e3) if 0.8 < unit / fitting_ns < 1.25]:
                return near[0]
            if step >= 0.5:  # A counter of samples.
                return _SECOND_NS / self._rate_hz / float(np.median(steps[steps > 0]))
        if step < 0.5:
            return _SECOND_NS
        raise InputError(
            f"column '{self._name}' rises by {step:.3g} a row, in an unknown unit. Put the unit "
            "in its name, as in time_ms, or give the samples a second with --rate HZ."
        )


class RowStore:
    """Takes a table a chunk at a time, so that its size does not matter."""

    def __init__(self, names: list[str]) -> None:
        self._names = names
        self._file = TemporaryFile(prefix="rig-")  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._parts: list[list[Part]] = [[] for _ in names]
        self._last: tuple[Times, Values] | None = None
        self._grid_hz: float | None = None
        self._stray_rows = 0

    def add_even(self, start_ns: int, rate_hz: float, values: Values) -> None:
        """`values` is (rows, columns), NaN where a cell is missing."""
        offset = self._file.seek(0, 2)
        self._file.write(np.ascontiguousarray(values.T, np.float64).data)
        for column, parts in enumerate(self._parts):
            load = partial(self._load, offset + 8 * column * len(values))
            parts.append(Part(start_ns, len(values), rate_hz, load))

    def add(self, times_ns: Times, values: Values) -> None:
        """The same, with each row's own time or `NO_TIME`."""
        usable = (times_ns != NO_TIME) & np.isfinite(values).any(axis=1)
        times_ns, values = times_ns[usable], values[usable]
        if self._last:
            times_ns = np.concatenate([self._last[0], times_ns])
            values = np.concatenate([self._last[1], values])
        if len(times_ns) < 2:
            return
        # The next chunk starts with this row again, so that no time between them is lost.
        self._last = times_ns[-1:].copy(), values[-1:].copy()
        times_ns, values = self._in_order(times_ns, values)
        steps = np.diff(times_ns)
        near = steps[steps <= 1.5 * _SECOND_NS]
        if not steps.any():
            return
        if len(near) and np.percentile(near, 45) < 0.3 * near.mean():
            gap_ns = max(1.5 * np.median(near[near > near.mean()]), _SECOND_NS / 4)
            for run in _runs(steps, gap_ns):
                self._add_batches(times_ns[run], values[run], gap_ns=3 * near.mean() / 2)
            return
        step_ns = float(np.median(steps[steps > 0]))
        for run in _runs(steps, max(_LONGEST_HOLE_NS, 2.5 * step_ns)):
            self._add_stamped(times_ns[run], values[run], step_ns)

    def content(self, format_name: str, *, dated: bool) -> Content:
        """Everything added so far."""
        content = Content(format_name, dated)
        for name, parts in zip(self._names, self._parts, strict=True):
            for part in parts:
                content.add(Channel(name), part)
        if self._grid_hz:
            content.notes.append("The time stamps are uneven, so samples were placed by them.")
        if self._stray_rows:
            content.notes.append(f"Rows with a stray time stamp were skipped: {self._stray_rows}.")
        return content

    def _load(self, offset: int, first: int, stop: int) -> Values:
        self._file.seek(offset + 8 * first)
        return np.frombuffer(self._file.read(8 * (stop - first)))

    def _in_order(self, times_ns: Times, values: Values) -> tuple[Times, Values]:
        if np.sum(np.diff(times_ns) < 0) > np.sum(np.diff(times_ns) > 0):
            times_ns, values = times_ns[::-1], values[::-1]
        far = np.abs(np.diff(times_ns)) > 1.5 * _SECOND_NS
        stray = np.zeros(len(times_ns), bool)
        stray[1:-1] = far[:-1] & far[1:] & (np.abs(times_ns[2:] - times_ns[:-2]) <= _SECOND_NS)
        self._stray_rows += int(stray.sum())
        times_ns, values = times_ns[~stray], values[~stray]
        steps = np.diff(times_ns)
        if steps.min() >= 0:
            return times_ns, values
        if steps.min() < -_SECOND_NS:
            at = int(steps.argmin())
            raise InputError(
                f"its time steps back by {-steps[at] / 1e9:g} s after "
                f"{_moment(int(times_ns[at]))}, as when a logger restarts. Split the file there."
            )
        order = np.argsort(times_ns, kind="stable")
        return times_ns[order], values[order]

    def _add_batches(self, times_ns: Times, values: Values, gap_ns: float) -> None:
        starts = np.flatnonzero(np.diff(times_ns) > gap_ns) + 1
        if len(starts) < 2:
            return
        rate_hz = (starts[-1] - starts[0]) * 1e9 / (times_ns[starts[-1]] - times_ns[starts[0]])
        _, spaced = np.unique((times_ns[starts] - times_ns[0]) // _ANCHOR_SPACING_NS, True)
        anchors = starts[spaced].tolist()
        head_ns = int(times_ns[anchors[0]]) - round(anchors[0] / rate_hz * 1e9)
        self.add_even(head_ns, rate_hz, values[: anchors[0]])
        for first, stop in pairwise(anchors):
            own_hz = (stop - first) * 1e9 / (times_ns[stop] - times_ns[first])
            self.add_even(int(times_ns[first]), own_hz, values[first:stop])
        self.add_even(int(times_ns[anchors[-1]]), rate_hz, values[anchors[-1] :])

    def _add_stamped(self, times_ns: Times, values: Values, step_ns: float) -> None:
        elapsed_ns = times_ns - times_ns[0]
        if len(times_ns) < 2 or not elapsed_ns[-1]:
            return
        rows = np.arange(len(times_ns))
        # Rounding moves a stamp by up to the last digit's worth, where that is below a step.
        digit_ns = next(u for u in (10**6, 10**5, 10**4, 1000, 1) if not (elapsed_ns % u).any())
        slack_ns = max(min(digit_ns, step_ns / 2) * 1.01, step_ns / 100)
        mean_hz = float(rows[-1] * 1e9 / elapsed_ns[-1])
        for rate_hz in (max(round(mean_hz), _SLOWEST_HZ), mean_hz):
            if np.abs(elapsed_ns - rows * (1e9 / rate_hz)).max() <= slack_ns:
                self.add_even(int(times_ns[0]), rate_hz, values)
                return
        self._grid_hz = self._grid_hz or max(round(1e9 / step_ns), _SLOWEST_HZ)
        distinct = np.diff(elapsed_ns, prepend=-step_ns) > step_ns / 10
        count = int(elapsed_ns[-1] * self._grid_hz / 1e9 + 1e-6) + 1
        if distinct.sum() > 1:
            grid_s = np.arange(count) / self._grid_hz
            even = _interpolated(elapsed_ns[distinct] / 1e9, values[distinct], grid_s)
            self.add_even(int(times_ns[0]), self._grid_hz, even)


def even_store(names: list[str], rate_hz: float | None, chunks: Iterator[Values]) -> RowStore:
    """The store of a table with no time column."""
    if not rate_hz:
        raise InputError(NO_RATE)
    store, rows = RowStore(names), 0
    for values in chunks:
        store.add_even(round(rows * 1e9 / rate_hz), rate_hz, values)
        rows += len(values)
    return store


def _moment(time_ns: int) -> str:
    return f"{utc(time_ns):%Y-%m-%d %H:%M:%S} UTC" if time_ns > 1e17 else f"{time_ns / 1e9:g} s"


def _runs(steps: Times, gap_ns: float) -> Iterator[slice]:
    edges = [0, *(np.flatnonzero(steps > gap_ns) + 1), len(steps) + 1]
    return (slice(first, stop) for first, stop in pairwise(edges))


def _interpolated(times_s: Values, values: Values, grid_s: Values) -> Values:
    from scipy.interpolate import CubicSpline

    even = np.full((len(grid_s), values.shape[1]), np.nan)
    for column, samples in enumerate(values.T):
        known = np.isfinite(samples)
        if known.sum() > 1:
            inside = np.interp(grid_s, times_s, known.astype(float)) > 0.5
            even[inside, column] = CubicSpline(times_s[known], samples[known])(grid_s[inside])
    return even
