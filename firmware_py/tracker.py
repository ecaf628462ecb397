"""Decide which tracks are vehicles.

A track is judged once its last station has had time to answer: at once if it is strong, else
after the late moment. It wins if no better track wants one of its hits. All of this runs on
frame numbers, so the block size cannot change it.
"""

import heapq
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count, islice

from firmware_py.course import SLOWEST_MPS, Course
from firmware_py.evidence import History
from firmware_py.expectation import SURE, Expectation, Passed
from firmware_py.frames import STEP_S
from firmware_py.hits import Hit
from firmware_py.tracks import Track, Tracks
from firmware_py.vehicle import CLASSES, UNCLASSIFIED, Vehicle

# Supports are log likelihood ratios. These figures, and those of `course` and `expectation`, were
# tuned on simulated sites that neither training nor the published accuracy uses, and checked
# against the real recordings of the model card.
_PER_FURTHER_STATION = 0.7
_ALONE_GAIN, _ALONE_FROM = 2.0, 1.2
"""They put the support of a station that listens alone on the scale of three."""
_PROMPT, _ECHO_WAIT_S = 5.0, 4.5
"""A fainter track waits that much longer, for a louder vehicle whose echo it might be."""
_MOST_WITHOUT_A_HIT = -1.2
_AT_ONCE = 0.5
_SPARE = 2.0
"""With this much support from its other hits, a track need not wait on a doubtful one."""
_HOPE = 0.8
"""What a track may expect of a station that has yet to answer, as a share of its hits' mean."""
_GRACE_S, _PATIENCE_S = 0.25, 12.0
_NEIGHBOURS = 4
_NAMED_FROM = 0.4


@dataclass(frozen=True, slots=True)
class _Standing:
    """A track as it stands at one frame."""

    course: Course
    support: float
    listening: int
    awaited: int
    answered_s: float
    """When the vehicle passes the last station that can speak of it."""

    @property
    def strength(self) -> float:
        """Its support, on the scale of three stations. Among several, one is never enough."""
        if self.listening == 1:
            return _ALONE_GAIN * (self.support - _ALONE_FROM)
        if len(self.course.hits) == 1:
            return -math.inf
        return self.support - _PER_FURTHER_STATION * max(self.listening - 3, 0)

    @property
    def hope(self) -> float:
        """The support that it may yet reach."""
        hits = self.course.hits
        return self.support + _HOPE * self.awaited * sum(hit.evidence for hit in hits) / len(hits)


class Tracker:
    """Takes hits in order, and gives each vehicle as soon as it is settled."""

    def __init__(self, positions_m: Sequence[float], lags_s: tuple[float, float]) -> None:
        self._positions_m = [float(position) for position in positions_m]
        self._early_s, self._late_s = (lag + _GRACE_S for lag in lags_s)
        stations = range(len(positions_m))
        self._by_distance = [
            sorted(set(stations) - {own}, key=lambda s: abs(positions_m[s] - positions_m[own]))
            for own in stations
        ]
        memory_s = (
            (max(positions_m) - min(positions_m)) / SLOWEST_MPS + 2 * self._late_s + _ECHO_WAIT_S
        )
        self._memory = math.ceil(memory_s / STEP_S)
        self.history = History(len(positions_m), lags_s, 2 * self._memory)
        self.tracks = Tracks(self._positions_m, lags_s[1], memory_s)
        self._mean_m = sum(self._positions_m) / len(positions_m)
        self.expectation = Expectation()
        self._due: list[tuple[int, int, Track]] = []
        self._order = count()

    def advance(self, hits: Iterable[Hit], to_frame: int) -> list[Vehicle]:
        """Take the hits up to and including `to_frame`, which `history` must already hold."""
        vehicles = []
        for hit in hits:
            vehicles += self._judge_until(hit.frame - 1)
            neighbours = self._neighbours(hit, hit.frame)
            alone = not (neighbours and self._neighbours(hit, hit.frame - self._memory))
            for track in self.tracks.add(hit, neighbours):
                if alone or len(track.sightings) > 1:
                    heapq.heappush(self._due, (hit.frame, next(self._order), track))
        return vehicles + self._judge_until(to_frame)

    def _neighbours(self, hit: Hit, frame: int) -> list[int]:
        """The nearest other stations that were listening."""
        others = self._by_distance[hit.station]
        listening = (other for other in others if self.history.listening(other, frame, hit.frame))
        return list(islice(listening, _NEIGHBOURS))

    def _judge_until(self, last_frame: int) -> list[Vehicle]:
        vehicles = []
        while self._due and self._due[0][0] <= last_frame:
            frame, _, track = heapq.heappop(self._due)
            standing = self._standing(track, frame)
            if standing and (again_s := self._wait_until_s(track, standing, frame)) is not None:
                due = max(math.ceil(again_s / STEP_S), frame + 1)
                heapq.heappush(self._due, (due, next(self._order), track))
                continue
            if standing and self._enough(standing):
                vehicles.append(self._vehicle(track, standing, frame))
                self.expectation.add(self._passed(standing))
                for sighting in track.sightings:
                    sighting.taken |= sighting.free(frame)
            track.open = False
        return vehicles

    def _enough(self, standing: _Standing) -> bool:
        return self.expectation.allows(self._passed(standing))

    def _passed(self, standing: _Standing) -> Passed:
        course = standing.course
        direction = course.direction if course.measured else None
        time_s = course.time_s(self._mean_m)
        support = standing.strength
        if support < SURE:  # A gust or a distant event reaches the stations together.
            support -= _AT_ONCE * sum(self.tracks.at_once(hit, course.hits) for hit in course.hits)
        return Passed(time_s, support, 1 / course.slowness, direction)

    def _standing(self, track: Track, frame: int) -> _Standing | None:
        """None once a track of several sightings has fewer than two left."""
        hits = [each.hit for each in track.sightings if each.free(frame)]
        if not track.open or len(hits) < min(len(track.sightings), 2):
            return None
        course = Course(hits, self._positions_m, track.direction)
        support, listening, awaited = course.support, len(hits), 0
        answered_s = max(hit.time_s for hit in hits)
        heard = [hit.station for hit in hits]
        for station, position_m in enumerate(self._positions_m):
            if station in heard:
                continue
            time_s = course.time_s(position_m)
            if self.history.listening(station, round(time_s / STEP_S) + 3, frame):
                listening += 1
                answered_s = max(answered_s, time_s)
                if (evidence := self.history.at(station, time_s, frame)) is None:
                    awaited += 1
                elif not self.tracks.hidden(station, time_s):
                    support += min(evidence, _MOST_WITHOUT_A_HIT)
        return _Standing(course, support, listening, awaited, answered_s)

    def _wait_until_s(self, track: Track, standing: _Standing, frame: int) -> float | None:
        """When to look at a track again, or None if it can be settled now."""
        if standing.awaited:
            return standing.answered_s + self._early_s
        settled_s = standing.answered_s + self._late_s
        if (standing.strength < SURE or standing.listening == 1) and frame * STEP_S < settled_s:
            return settled_s
        if not self._enough(standing):
            return None
        if standing.strength < _PROMPT and frame * STEP_S < settled_s + _ECHO_WAIT_S:
            return settled_s + _ECHO_WAIT_S
        if (rival := self._better_rival(track, standing, frame)) is None:
            return None
        # On a long line the rival may need minutes, and asking at every frame would be slow.
        now_s = (frame + 0.5) * STEP_S
        return now_s + max(rival.answered_s - now_s - _PATIENCE_S, 0) / 4

    def _better_rival(self, track: Track, standing: _Standing, frame: int) -> _Standing | None:
        """Another track that may yet make better use of one of its hits."""
        seen, own = {track}, set(track.sightings)
        for sighting in (each for each in track.sightings if each.free(frame)):
            for rival in sighting.tracks:
                # Any hit could be a new vehicle's first. That matters only if all hangs on it.
                if len(rival.sightings) == 1:
                    harmless = standing.strength - sighting.hit.evidence > _SPARE
                else:
                    harmless = own.issuperset(rival.sightings)
                if harmless or rival in seen:
                    continue
                seen.add(rival)
                other = self._standing(rival, frame)
                # A lone hit is seldom up for judgement, so it holds nobody up once it is answered.
                viable = other and (other.awaited or (rival.sightings[1:] and self._enough(other)))
                if other and viable and other.hope > standing.support:
                    return other
        return None

    def _vehicle(self, track: Track, standing: _Standing, frame: int) -> Vehicle:
        course, positions_m = standing.course, self._positions_m
        times_s = {hit.station: hit.time_s for hit in course.hits}
        time_s = course.time_s(self._mean_m)
        last_s = max(map(course.time_s, positions_m))
        if not course.measured:
            reverse = self._standing(Track(track.sightings, -track.direction), frame)
            if reverse and reverse.listening <= standing.listening:
                time_s = last_s = sum(times_s.values()) / len(times_s)
        scores = dict(zip(CLASSES, course.class_scores(), strict=False))
        label = max(scores, key=scores.__getitem__)
        return Vehicle(
            time_s=time_s,
            label=label if scores[label] >= _NAMED_FROM else UNCLASSIFIED,
            confidence=scores[label],
            speed_kmh=3.6 * course.speed_mps() if course.measured else None,
            direction=course.direction if course.measured else None,
            scores=scores,
            station_times_s=tuple(times_s.get(station) for station in range(len(positions_m))),
            last_station_s=last_s,
            decided_s=frame * STEP_S,
        )
