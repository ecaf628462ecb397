import pytest

import rig


@pytest.mark.parametrize(
    ("positions", "doubted"), [("0,15,30", False), ("0,0,0", True), ("15,0,30", True)]
)
def test_positions_that_the_passes_do_not_fit_are_doubted(campus_run, tmp_path, positions, doubted):
    run = rig.classify(campus_run.folder / "signals.mseed", positions=positions, out=tmp_path)
    assert any("fit no vehicle" in note for note in run.notes) == doubted
