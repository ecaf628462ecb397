"""How a report names a moment."""

from rig.runs.record import Run


class Clock:
    """UTC for a recording that has dates, and else the time since the first sample."""

    def __init__(self, run: Run) -> None:
        self._run = run
        start = run.start_utc if run.recording else None
        self.is_utc = start is not None
        self.lead_s = start.timestamp() % 86_400 if start else 0
        """What the clock shows at the first sample."""

    def time(self, time_s: float, *, seconds: bool = True) -> str:
        minutes, second = divmod(round(time_s + self.lead_s), 60)
        hours, minute = divmod(minutes, 60)
        text = f"{hours % 24:02}:{minute:02}" if self.is_utc else f"{hours}:{minute:02}"
        return f"{text}:{second:02}" if seconds or second else text

    def day_and_time(self, time_s: float, *, seconds: bool = True) -> str:
        moment = self._run.utc(time_s + 0.5) if self.is_utc else None
        return (f"{moment:%Y-%m-%d} " if moment else "") + self.time(time_s, seconds=seconds)
