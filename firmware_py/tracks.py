"""Which hits could belong to one vehicle. Every new hit extends a few of the likeliest tracks."""

import heapq
from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from firmware_py.course import BASELINE_M, FASTEST_MPS, SLOWEST_MPS, Course
from firmware_py.evidence import MOST
from firmware_py.frames import STEP_S
from firmware_py.hits import Hit

_SAME_PASS_S = 0.7
_CONFIRMED_WITHIN_S = 0.55
_TRACKS_PER_HIT = 5
_HIDES_S = 1.4
_AT_ONCE_S = 1.0


@dataclass(eq=False, slots=True)
class Sighting:
    """A pass at one station. Its early hit gives way to the late one, or lapses."""

    hit: Hit
    lapses_frame: float
    taken: bool = False
    tracks: list["Track"] = field(default_factory=list)

    @property
    def clear(self) -> bool:
        """Whether the station was as sure of it as it can be."""
        return self.hit.late and self.hit.evidence >= MOST

    def free(self, frame: int) -> bool:
        """Whether it still stands, and no vehicle has it yet."""
        return not self.taken and (self.hit.late or frame < self.lapses_frame)


@dataclass(eq=False, slots=True)
class Track:
    """Sightings at different stations."""

    sightings: tuple[Sighting, ...]
    direction: int
    open: bool = True


class Tracks:
    """The recent sightings of every station, each with its tracks."""

    def __init__(self, positions_m: Sequence[float], late_s: float, memory_s: float) -> None:
        self._positions_m, self._late_s, self._memory_s = positions_m, late_s, memory_s
        self._clear = self._unused = 0
        self._sightings: list[deque[Sighting]] = [deque() for _ in positions_m]

    def add(self, hit: Hit, neighbours: Sequence[int]) -> list[Track]:
        """The new tracks that this hit makes with the sightings of those other stations."""
        own = self._sightings[hit.station]
        while own and own[0].hit.time_s < hit.time_s - self._memory_s:
            old = own.popleft()
            old.tracks.clear()
            self._clear += old.clear
            self._unused += old.clear and not old.taken
        same = self._same_pass(hit)
        if same is None:
            own.append(
                same := Sighting(hit, (hit.time_s + self._late_s + _CONFIRMED_WITHIN_S) / STEP_S)
            )
        elif same.taken or (hit.late, hit.evidence) < (same.hit.late, same.hit.evidence):
            return []
        else:
            same.hit = hit
            if any(track.open and len(track.sightings) > 1 for track in same.tracks):
                return []
        tracks = self._joined(same, neighbours)
        if not any(track.open for track in same.tracks):
            tracks += [Track((same,), 1), Track((same,), -1)]
        for track in tracks:
            for sighting in track.sightings:
                sighting.tracks.append(track)
        return tracks

    def tally(self) -> tuple[int, int]:
        """How many clear passes the stations have heard, and how many became part of no vehicle."""
        recent = [each for own in self._sightings for each in own if each.clear]
        return self._clear + len(recent), self._unused + sum(not each.taken for each in recent)

    def hidden(self, station: int, time_s: float) -> bool:
        """Whether a counted vehicle passed the station near enough to that time to hide another."""
        for sighting in reversed(self._sightings[station]):
            hit = sighting.hit
            if abs(hit.time_s - time_s) < _HIDES_S and sighting.taken:
                return True
            if hit.time_s < time_s - _HIDES_S - 2 * self._late_s:
                break
        return False

    def at_once(self, hit: Hit, own: Collection[Hit]) -> float:
        """The most evidence that another station had at the same moment, for no known vehicle."""
        most = 0.0
        for station, sightings in enumerate(self._sightings):
            for other in reversed(sightings) if station != hit.station else ():
                if other.hit.time_s < hit.time_s - 3 * self._late_s:
                    break
                if abs(other.hit.time_s - hit.time_s) < _AT_ONCE_S and not (
                    other.taken or other.hit in own
                ):
                    most = max(most, other.hit.evidence)
        return most

    def _same_pass(self, hit: Hit) -> Sighting | None:
        for sighting in reversed(self._sightings[hit.station]):
            if abs(sighting.hit.time_s - hit.time_s) < _SAME_PASS_S:
                return sighting
            if sighting.hit.time_s < hit.time_s - 2 * self._late_s:
                break
        return None

    def _joined(self, new: Sighting, neighbours: Sequence[int]) -> list[Track]:
        hit, frame = new.hit, new.hit.frame
        support: dict[tuple[tuple[Sighting, ...], int], float] = {}
        for other in (each for station in neighbours for each in self._sightings[station]):
            for direction in self._directions(other.hit, hit) if other.free(frame) else ():
                earlier = [t.sightings for t in other.tracks if t.open and t.direction == direction]
                for sightings in ((other,), *earlier):
                    kept = [each for each in sightings if each.free(frame)]
                    members = tuple(sorted([*kept, new], key=lambda each: each.hit.station))
                    if (members, direction) not in support and all(
                        direction in self._directions(each.hit, hit) for each in kept
                    ):
                        course = Course(
                            [each.hit for each in members], self._positions_m, direction
                        )
                        support[members, direction] = course.support
        return [
            Track(*best)
            for best in heapq.nlargest(_TRACKS_PER_HIT, support, key=support.__getitem__)
        ]

    def _directions(self, one: Hit, other: Hit) -> tuple[int, ...]:
        """The directions in which one vehicle could have made both hits."""
        apart_m = self._positions_m[other.station] - self._positions_m[one.station]
        later_s = other.time_s - one.time_s
        if one.station == other.station:
            return ()
        if abs(apart_m) < BASELINE_M:
            return (1, -1) if abs(later_s) < _SAME_PASS_S else ()
        if abs(apart_m) / FASTEST_MPS < abs(later_s) < abs(apart_m) / SLOWEST_MPS:
            return (1,) if apart_m * later_s > 0 else (-1,)
        return ()
