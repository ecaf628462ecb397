"""Lengths of time as people type and read them."""

import math
import re

from rig.errors import InputError

_UNITS_S = {
    name: seconds
    for seconds, names in {
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86_400: "d day days",
    }.items()
    for name in names.split()
}
_TERM = re.compile(r"(\d+\.?\d*|\.\d+)\s*([a-z]+)\s*")


def parse_duration(value: str | float) -> float:
    """Seconds in `90`, `90s`, `10m`, `1h30m` or `7d`."""
    try:
        seconds = float(value)
    except ValueError:
        text = str(value).strip().lower()
        terms = _TERM.findall(text)
        readable = terms and not _TERM.sub("", text)
        seconds = (
            sum(float(number) * _UNITS_S.get(unit, math.nan) for number, unit in terms)
            if readable
            else math.nan
        )
    if not 0 <= seconds < math.inf:
        raise InputError(f"'{value}' is not a duration. Write it like 90s, 10m, 1h30m or 7d.")
    return seconds


def format_duration(seconds: float) -> str:
    """The two largest units, such as `1 h 30 min`."""
    if seconds < 100:
        return f"{seconds:.3g} s"
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    parts = [(hours, "h"), (minute, "min")] if hours else [(minute, "min"), (second, "s")]
    return " ".join(f"{count} {unit}" for count, unit in parts if count)
