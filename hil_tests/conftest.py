import pytest

import rig


@pytest.fixture
def run_on_bench(tmp_path):
    """Runs a scenario on the virtual bench, judged by the given gates alone."""

    def run(scenario, duration, *, gates=None, faults=(), adc=None):
        overrides = {"gates": gates or {}, "faults": faults}
        return rig.simulate(
            scenario, seed=1, duration=duration, adc=adc, overrides=overrides, out=tmp_path
        )

    return run
