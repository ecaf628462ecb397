"""The model on real recordings, through `rig.classify`.

    python benchmarks/real_ground.py REAL_FOLDER [--model FILE]

The folder's layout and sources are in docs/simulator.md. Its labels are model-labelled.
"""

import argparse
import csv
import tempfile
from pathlib import Path

import rig
from rig.scoring.matching import match

LINE = {"EB207": 0, "EB208": 25, "EB203": 53}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("real", type=Path)
    parser.add_argument("--model")
    options = parser.parse_args()

    def found(path, **reading):
        with tempfile.TemporaryDirectory() as folder:
            run = rig.classify(options.real / path, model=options.model, out=folder, **reading)
        return [each.detection for each in run.passes if each.detection]

    with (options.real / "road/station_labels.csv").open() as file:
        labels = list(csv.DictReader(file))
    middle = [row for row in labels if (row["label"], row["station"]) == ("vehicle", "EB208")]
    road = found(
        "road/three_stations_150s.mseed", stations=list(LINE), positions=list(LINE.values())
    )
    pairs = match([float(row["time_s"]) for row in middle], [each.time_s for each in road])
    right = sum(
        road[j].direction == (1 if middle[i]["direction"][:3] == "207" else -1) for i, j in pairs
    )
    false = [each for j, each in enumerate(road) if j not in {j for _, j in pairs}]
    print(f"Road: {right} of {len(middle)} passes in the right direction, {len(false)} false")
    for each in road:
        print(f"  {each.time_s:6.1f} s {each.direction} {each.speed_kmh} km/h {each.label}")

    walks = [row for row in labels if row["label"] == "footsteps"]
    counted = 0
    for station in LINE:
        alone = found("road/three_stations_150s.mseed", stations=[station])
        spans = [(float(r["start_s"]), float(r["end_s"])) for r in walks if r["station"] == station]
        counted += sum(start < each.time_s < end for each in alone for start, end in spans)
    print(f"Walkers: {counted} vehicles in {len(walks)} walks, with each station by itself")

    clips = [len(found(path)) for path in sorted(options.real.resolve().glob("road/clips/*.sac"))]
    print(f"Clips: {clips.count(1)} of {len(clips)} found once, {clips.count(0)} not at all")
    for path in ("rural/four_stations_80min.mseed", "urban/three_stations_35min.mseed"):
        three = len(found(path, stations=[1, 2, 3], positions=[0, 15, 30]))
        alone = [len(found(path, stations=[number])) for number in (1, 2, 3)]
        print(f"{path}: {three} vehicles on three stations; {alone} on each by itself")


if __name__ == "__main__":
    main()
