"""Join the stations' hits into vehicles.

Every new hit extends a few likely tracks. A track is judged once its last station has had time
to answer: at once if it is strong, else after the late moment. It wins if no better track wants
one of its hits. All of this runs on frame numbers, so the block size cannot change it.
"""

import heapq
import math
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from firmware_py.course import BASELINE_M, FASTEST_MPS, SLOWEST_MPS, Course
from firmware_py.coverage import Coverage
from firmware_py.frames import STEP_S
from firmware_py.hits import Hit
from firmware_py.vehicle import CLASSES, UNCLASSIFIED, Vehicle

_SAME_PASS_S = 0.7
_GRACE_S = 0.25
_NEIGHBOURS = 3
_TRACKS_PER_HIT = 5
_STRONG_MARGIN = 0.35
_HOPE = 0.6
"""The support that a rival track may expect of each station that has yet to answer."""
_MASKED = 0.2
"""The support of a station that was hearing another vehicle at the time."""
_NAMED_FROM = 0.4


def _needed(listening: int) -> float:
    """The support that makes a vehicle. Among several stations, one alone is never enough."""
    return {1: 0.5, 2: 1.0, 3: 1.15}.get(listening, 0.36 * listening)


@dataclass(eq=False, slots=True)
class _Sighting:
    """A pass at one station. Its early hit gives way to the late one."""

    hit: Hit
    taken: bool = False
    tracks: list["_Track"] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class _Track:
    sightings: tuple[_Sighting, ...]
    direction: int
    open: bool = True


@dataclass(frozen=True, slots=True)
class _Standing:
    """A track as it stands at one frame."""

    course: Course
    support: float
    listening: int
    awaited: int
    answered_s: float
    """When the vehicle passes the last station that can still speak of it."""


class Tracker:
    """Takes hits in order, and gives each vehicle as soon as it is settled."""

    def __init__(self, positions_m: Sequence[float], lags_s: tuple[float, float]) -> None:
        self._positions_m = [float(position) for position in positions_m]
        self._early_s, self._late_s = (lag + _GRACE_S for lag in lags_s)
        stations = range(len(positions_m))
        self._by_distance = [
            sorted(
                set(stations) - {own}, key=lambda other: abs(positions_m[other] - positions_m[own])
            )
            for own in stations
        ]
        self.coverage = Coverage(len(positions_m))
        self._memory_s = (max(positions_m) - min(positions_m)) / SLOWEST_MPS + 3 * self._late_s
        self._sightings: list[deque[_Sighting]] = [deque() for _ in stations]
        self._due: list[tuple[int, int, _Track]] = []
        self._order = count()

    def advance(self, hits: Iterable[Hit], to_frame: float) -> list[Vehicle]:
        """Take the hits up to and including `to_frame`, which `coverage` must already know."""
        vehicles = []
        for hit in hits:
            vehicles += self._judge_until(hit.frame - 1)
            self._add(hit)
        vehicles += self._judge_until(to_frame)
        self.coverage.forget(int(min(to_frame, 2**62) - 3 * self._memory_s / STEP_S))
        return vehicles

    def _add(self, hit: Hit) -> None:
        own = self._sightings[hit.station]
        while own and own[0].hit.time_s < hit.time_s - self._memory_s:
            own.popleft().tracks.clear()
        same = self._sighting_near(hit.station, hit.time_s, _SAME_PASS_S)
        if same is None:
            own.append(same := _Sighting(hit))
        elif same.taken or (hit.late, hit.probability) < (same.hit.late, same.hit.probability):
            return
        else:
            same.hit = hit
            if any(track.open for track in same.tracks):
                return
        self._extend(same)

    def _sighting_near(self, station: int, time_s: float, within_s: float) -> _Sighting | None:
        for sighting in reversed(self._sightings[station]):
            if abs(sighting.hit.time_s - time_s) < within_s:
                return sighting
            if sighting.hit.time_s < time_s - 2 * self._late_s:
                break
        return None

    def _extend(self, new: _Sighting) -> None:
        hit, frame = new.hit, new.hit.frame
        joined: dict[tuple[frozenset[_Sighting], int], float] = {}
        neighbours = (
            s for s in self._by_distance[hit.station] if self.coverage.listening(s, frame)
        )
        for station in [*neighbours][: _NEIGHBOURS + 1]:
            for other in self._sightings[station]:
                for direction in (
                    self._directions(other.hit, hit) if self._alive(other, frame) else ()
                ):
                    earlier = [
                        t.sightings for t in other.tracks if t.open and t.direction == direction
                    ]
                    for sightings in ((other,), *earlier):
                        kept = [s for s in sightings if self._alive(s, frame)]
                        key = frozenset([*kept, new]), direction
                        if key not in joined and all(
                            direction in self._directions(s.hit, hit) for s in kept
                        ):
                            hits = [*(s.hit for s in kept), hit]
                            joined[key] = Course(hits, self._positions_m, direction).support
        best = heapq.nlargest(_TRACKS_PER_HIT, joined, key=joined.__getitem__)
        for members, direction in (*best, ({new}, 1), ({new}, -1)):
            track = _Track(tuple(sorted(members, key=lambda s: s.hit.station)), direction)
            for sighting in track.sightings:
                sighting.tracks.append(track)
            heapq.heappush(self._due, (frame, next(self._order), track))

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

    def _alive(self, sighting: _Sighting, frame: int) -> bool:
        """An early hit lapses unless the late moment confirms it."""
        hit = sighting.hit
        return not sighting.taken and (hit.late or frame * STEP_S < hit.time_s + self._late_s + 0.3)

    def _standing(self, track: _Track, frame: int) -> _Standing | None:
        hits = [each.hit for each in track.sightings if self._alive(each, frame)]
        if not (track.open and hits):
            return None
        course = Course(hits, self._positions_m, track.direction)
        support, listening, awaited = course.support, len(hits), 0
        answered_s = max(hit.time_s for hit in hits)
        heard = {hit.station for hit in hits}
        for station, position_m in enumerate(self._positions_m):
            if station in heard:
                continue
            time_s = course.time_s(position_m)
            if self.coverage.listening(station, min(round(time_s / STEP_S) + 3, frame)):
                listening += 1
                answered_s = max(answered_s, time_s)
                if frame * STEP_S < time_s + self._early_s:
                    awaited += 1
                elif (near := self._sighting_near(station, time_s, 1)) and near.taken:
                    support += _MASKED * (len(hits) > 1)
        return _Standing(course, support, listening, awaited, answered_s)

    def _judge_until(self, last_frame: float) -> list[Vehicle]:
        vehicles = []
        while self._due and self._due[0][0] <= last_frame:
            frame, _, track = heapq.heappop(self._due)
            standing = self._standing(track, frame)
            again_s = standing and self._reason_to_wait(track, standing, frame)
            if again_s:
                due = max(math.ceil(again_s / STEP_S), frame + 1)
                heapq.heappush(self._due, (due, next(self._order), track))
                continue
            if standing and standing.support >= _needed(standing.listening):
                vehicles.append(self._vehicle(track, standing, frame))
                for sighting in track.sightings:
                    sighting.taken |= self._alive(sighting, frame)
            track.open = False
        return vehicles

    def _reason_to_wait(self, track: _Track, standing: _Standing, frame: int) -> float | None:
        """The time at which to look at a track again, or None if it can be settled now."""
        if standing.awaited:
            return standing.answered_s + self._early_s
        spare = standing.support - _needed(standing.listening)
        settled_s = standing.answered_s + self._late_s
        if frame * STEP_S < settled_s and (spare < _STRONG_MARGIN or standing.listening == 1):
            return settled_s
        if spare < 0:
            return None
        fewest = min(len(standing.course.hits), 2)
        rivals = {r: None for s in track.sightings if self._alive(s, frame) for r in s.tracks}
        for rival in rivals:
            other = (
                rival is not track
                and len(rival.sightings) >= fewest
                and self._standing(rival, frame)
            )
            if (
                other
                and len(other.course.hits) >= fewest
                and other.support + _HOPE * other.awaited > standing.support
                and not set(other.course.hits).isdisjoint(standing.course.hits)
            ):
                return (frame + 1.5) * STEP_S
        return None

    def _vehicle(self, track: _Track, standing: _Standing, frame: int) -> Vehicle:
        course, positions_m = standing.course, self._positions_m
        times_s = {hit.station: hit.time_s for hit in course.hits}
        time_s = course.time_s(sum(positions_m) / len(positions_m))
        last_s = max(map(course.time_s, positions_m))
        if not course.measured:
            reverse = self._standing(replace(track, direction=-track.direction), frame)
            if reverse and reverse.listening <= standing.listening:
                time_s = last_s = sum(times_s.values()) / len(times_s)
        scores = dict(zip(CLASSES, course.class_scores(), strict=False))
        label = max(scores, key=scores.__getitem__)
        return Vehicle(
            time_s=time_s,
            label=label if scores[label] >= _NAMED_FROM else UNCLASSIFIED,
            confidence=scores[label],
            speed_kmh=3.6 / course.slowness if course.measured else None,
            direction=course.direction if course.measured else None,
            scores=scores,
            station_times_s=tuple(times_s.get(station) for station in range(len(positions_m))),
            last_station_s=last_s,
            decided_s=frame * STEP_S,
        )
