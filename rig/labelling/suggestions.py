"""Which passes are most worth a person's time."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import chain, zip_longest
from pathlib import Path

from firmware_py.vehicle import CLASSES, Vehicle
from rig.recordings.recording import Recording
from rig.runs.csv_files import write_csv

COUNT = 60


def worth_labelling(unlabelled: Sequence[Vehicle]) -> list[Vehicle]:
    """From each class in turn, the most doubtful pass and a typical one.

    The doubtful ones teach most. The typical ones show where the model is sure and wrong.
    """
    queues = []
    for name in CLASSES[:-1]:
        own = [v for v in unlabelled if max(v.scores, key=v.scores.__getitem__) == name]
        own.sort(key=lambda vehicle: vehicle.confidence)
        doubtful, others = own[: COUNT // 6], own[COUNT // 6 :]
        step = max(len(others) // (COUNT // 6), 1)
        queues += [doubtful, [each for first in range(step) for each in others[first::step]]]
    return [vehicle for vehicle in chain(*zip_longest(*queues)) if vehicle][:COUNT]


def write_suggestions(path: Path, vehicles: Sequence[Vehicle], recording: Recording) -> None:
    """A truth file with its class column empty, so that a guess is never taken for a label."""
    start = recording.start_utc
    rows = (
        [
            round(vehicle.time_s, 2),
            None,
            vehicle.speed_kmh and round(vehicle.speed_kmh, 1),
            vehicle.direction,
            start and (start + timedelta(seconds=vehicle.time_s)).isoformat(timespec="seconds"),
            vehicle.label,
            round(vehicle.confidence, 3),
        ]
        for vehicle in vehicles
    )
    header = ["time_s", "class", "speed_kmh", "direction", "time_utc", "model_says", "confidence"]
    write_csv(path, header, rows)
