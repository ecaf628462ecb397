"""What a run's mistakes had in common: the first thing to know when it fails."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from rig.runs.record import Run
from rig.scoring.bounds import share_bounds

NEAR_S = 4
_KINDS = {"missed": "misses", "false_alarm": "false alarms", "wrong_class": "wrong classes"}


def common_causes(run: Run) -> list[str]:
    """For each kind of mistake, the company that it kept clearly more often than right results."""
    if not (run.metrics and run.passes):
        return []
    outcomes = np.array([passed.outcome for passed in run.passes])
    right = np.isin(outcomes, ("right", "found"))
    company = dict(_company(run))
    sentences = []
    for kind, plural in _KINDS.items():
        wrong, findings = outcomes == kind, []
        for name, near in company.items():
            count, usual = int(near[wrong].sum()), float(near[right].mean()) if right.any() else 0
            if count > 1 and share_bounds(count, int(wrong.sum()))[0] > 1.5 * usual + 0.02:
                findings.append((count / wrong.sum() - usual, name, count, usual))
        if findings:
            _, name, count, usual = max(findings)
            against = f", against {100 * usual:.0f} % of the right results" if right.any() else ""
            sentences.append(f"{count} of the {wrong.sum()} {plural} came with {name}{against}.")
    return sentences


def _company(run: Run) -> Iterator[tuple[str, NDArray[np.bool_]]]:
    """For each thing that can disturb a pass, which passes it came near."""
    times_s = np.array([passed.time_s for passed in run.passes])
    spans_s = defaultdict(list)
    for fault in run.faults:
        name = f"the {'injected' if fault.injected else 'fault'} '{fault.kind}'"
        spans_s[name].append((fault.start_s, fault.stop_s))
    for start_s, stop_s, kind in run.noise:
        spans_s[f"the noise '{kind}'"].append((start_s, stop_s))

    def count_near(starts_s: NDArray[np.float64], stops_s: NDArray[np.float64]) -> NDArray[np.intp]:
        begun = np.searchsorted(np.sort(starts_s), times_s + NEAR_S, "right")
        return np.asarray(begun - np.searchsorted(np.sort(stops_s), times_s - NEAR_S))

    for name, spans in spans_s.items():
        yield name, count_near(*np.array(spans).T) > 0
    is_vehicle = np.array([passed.truth is not None for passed in run.passes])
    vehicles_s = times_s[is_vehicle]
    yield f"another vehicle within {NEAR_S} s", count_near(vehicles_s, vehicles_s) > is_vehicle
