"""The whole chain, on whichever bench `--rig-bench` names. A real-time bench takes 45 minutes.

The limits are ones that so few vehicles can settle, on a site that is pinned and quiet.
"""

import os

import pytest

SITE = {"site.seed": 1, "site.ambient_um_per_s": 0.5}
SOAK = os.environ.get("RIG_SOAK", "20m")


def buses(*times_s):
    passes = [{"time_s": time_s, "type": "bus"} for time_s in times_s]
    return SITE | {"noise": {}, "traffic": {"vehicles_per_hour": 0, "vehicles": passes}}


def test_accuracy(rig_bench):
    gates = {
        "min_recall": 0.75,
        "min_precision": 0.75,
        "min_class_accuracy": 0.6,
        "min_direction_accuracy": 0.8,
    }
    run = rig_bench.run("campus", duration="10m", gates=gates, overrides=SITE)
    assert run.passed, run.reasons


def test_latency(rig_bench):
    gates = {"max_latency_ms": 3000, "latency_share": 0.7}
    run = rig_bench.run(duration="150s", gates=gates, overrides=buses(*range(10, 145, 8)))
    assert run.passed, run.reasons


def test_false_alarms(rig_bench):
    gates = {"max_false_alarms_per_hour": 60}
    run = rig_bench.run("quiet", duration="10m", gates=gates, overrides=SITE)
    assert run.passed, run.reasons


def test_sample_integrity(rig_bench):
    """Each conversion is accounted for. A real-time bench also enforces its `max_lost_share`."""
    run = rig_bench.run(duration="20s", gates={}, overrides=buses(10))
    assert len(run.accounting) == len(run.stations)
    for account in run.accounting.values():
        assert account["corrupt"] == account["clipped"] == 0
        assert account["delivered"] + account["lost"] >= 20 * 250 - 2
        assert account["lost"] == 0 or rig_bench.mode != "virtual"


def test_recovery_from_a_cut_cable(rig_bench):
    faults = [{"kind": "dead", "station": 2, "time_s": 5, "duration_s": 15}]
    run = rig_bench.run(duration="40s", gates={}, faults=faults, overrides=buses(13, 32))
    assert [passed.found for passed in run.passes if passed.truth] == [True, True]
    assert None not in run.detections[-1].station_times_s


def test_recovery_from_a_brownout(rig_bench):
    if rig_bench.mode == "analog":
        pytest.skip("A sound card cannot cut the ADC's power.")
    faults = [{"kind": "brownout", "time_s": 5}]
    run = rig_bench.run(duration="25s", gates={}, faults=faults, overrides=buses(16))
    assert "reset" in {fault.kind for fault in run.faults}
    assert all(0 < station.out_s < 5 for station in run.stations)
    assert run.metrics.found == 1


def test_soak(rig_bench):
    """Set RIG_SOAK=24h for a long one. Results must not come later as the run goes on."""
    run = rig_bench.run("campus", duration=SOAK, gates={"min_recall": 0.75}, overrides=SITE)
    assert run.passed, run.reasons
    assert "reset" not in {fault.kind for fault in run.faults}
    latencies_ms = [passed.latency_ms for passed in run.passes if passed.found]
    third = len(latencies_ms) // 3
    early_ms, late_ms = (
        sorted(part)[third // 2] for part in (latencies_ms[:third], latencies_ms[-third:])
    )
    assert late_ms < early_ms + 500
    assert run.target.health.get("resident_mb", 0) < 150
