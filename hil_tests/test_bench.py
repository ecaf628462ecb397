"""Short runs of the whole chain, with limits that so few vehicles can settle."""

import pytest

CHIPS = ["ads131m04", "ads1256"]


def test_vehicles_are_found_named_and_reported_in_time(run_on_bench):
    gates = {
        "min_recall": 0.75,
        "min_precision": 0.75,
        "min_class_accuracy": 0.6,
        "min_direction_accuracy": 0.8,
        "max_latency_ms": 3000,
        "latency_share": 0.8,
    }
    run = run_on_bench("campus", "10m", gates=gates)
    assert run.passed, run.reasons


def test_noise_is_not_counted(run_on_bench):
    run = run_on_bench("quiet", "10m", gates={"max_false_alarms_per_hour": 60})
    assert run.passed, run.reasons


@pytest.mark.parametrize("adc", CHIPS)
def test_no_sample_is_lost(run_on_bench, adc):
    run = run_on_bench("campus", "30s", adc=adc)
    assert not run.bench_errors
    for account in run.accounting.values():
        assert account["lost"] == account["corrupt"] == 0
        assert sum(account.values()) == pytest.approx(30 * 250, abs=2)


@pytest.mark.parametrize("adc", CHIPS)
def test_counting_goes_on_after_a_brownout(run_on_bench, adc):
    run = run_on_bench("campus", "100s", adc=adc, faults=[{"kind": "brownout", "time_s": 20}])
    assert not run.bench_errors
    assert all(0 < station.out_s < 5 for station in run.stations)
    assert any(passed.found and passed.time_s > 30 for passed in run.passes)


def test_a_dead_adc_is_not_blamed_on_the_model(run_on_bench):
    faults = [{"kind": "stuck_miso", "time_s": 20}]
    run = run_on_bench("campus", "10m", gates={"min_recall": 0.75}, faults=faults)
    assert run.verdict == "bench_error"
