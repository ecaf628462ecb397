"""Faults that people have met in real recordings, each through the whole of `classify`."""

from itertools import count

import numpy as np
import pytest
import soundfile
from scipy.signal import resample_poly

import rig


@pytest.fixture
def classify(tmp_path):
    numbers = count()
    return lambda paths, **options: rig.classify(
        paths, **{"positions": "0,15,30"} | options, out=tmp_path / f"run{next(numbers)}"
    )


def three(signal, start_s=0):
    return [(name, start_s, row) for name, row in zip("ABC", signal, strict=True)]


def assert_same_vehicles(run, clean, earlier_s=0, within_s=0.2, classes=True):
    assert [d.time_s + earlier_s for d in run.detections] == pytest.approx(
        [d.time_s for d in clean.detections], abs=within_s
    )
    assert [d.direction for d in run.detections] == [d.direction for d in clean.detections]
    if classes:
        assert [d.label for d in run.detections] == [d.label for d in clean.detections]


@pytest.mark.parametrize("cut_s", [0.3, 1.1, 2.7])
def test_cutting_off_the_start_only_moves_the_vehicles(classify, save, counts, plain_run, cut_s):
    run = classify(save(three(counts[:, round(cut_s * 250) :])))
    assert_same_vehicles(run, plain_run, earlier_s=cut_s)


@pytest.mark.parametrize("rate_hz", [100, 1000])
def test_other_rates_give_the_same_vehicles(classify, save, counts, plain_run, rate_hz):
    signal = resample_poly(counts.astype(float), rate_hz, 250, axis=1, padtype="mean")
    run = classify(save(three(signal), rate_hz=rate_hz))
    assert_same_vehicles(run, plain_run, within_s=0.5, classes=rate_hz > 250)
    assert f"{rate_hz} Hz" in run.report.read_text()


def test_bursts_above_the_band_do_not_fold_into_it(classify, save, counts, plain_run):
    signal = resample_poly(counts.astype(float), 600, 250, axis=1, padtype="mean")
    time_s = np.arange(signal.shape[1]) / 600
    envelopes = np.exp(-(((time_s - np.array([[48], [50], [52]])) / 0.5) ** 2))
    signal += 30 * counts.std() * envelopes * np.sin(2 * np.pi * 230 * time_s)
    path = save(three(signal), rate_hz=600)
    assert_same_vehicles(classify(path), plain_run)
    left = rig.open_recording(path).signal(47, 53) - counts[:, 47 * 250 : 53 * 250]
    assert np.abs(left).max() < 0.01 * counts.std()


@pytest.mark.parametrize("rate_hz", [250, 500])
@pytest.mark.parametrize("as_zeros", [False, True])
def test_a_gap_in_offset_counts(classify, save, counts, plain_run, as_zeros, rate_hz):
    centred = counts - counts.mean(axis=1, keepdims=True)
    signal = resample_poly(centred * 300 / centred.std(), rate_hz, 250, axis=1) + 16_000
    first, stop = round(39.3 * rate_hz), round(60.3 * rate_hz)
    traces = three(signal[:, :first]) + three(signal[:, stop:], 60.3)
    signal[:, first:stop] = 0
    run = classify(save(three(signal) if as_zeros else traces, rate_hz=rate_hz))
    assert_same_vehicles(run, plain_run)
    (gap,) = run.faults
    assert (gap.start_s, gap.stop_s) == pytest.approx((39.3, 60.3), abs=0.005)
    assert run.traffic.total.out_s == pytest.approx(21, abs=0.01)
    assert "21 s" in run.notes[0]


def test_many_pieces_in_any_order_are_the_clean_recording(save, counts):
    traces = [t for at in range(0, 30_000, 100) for t in three(counts[:, at : at + 100], at / 250)]
    np.random.default_rng(1).shuffle(order := np.arange(len(traces)))
    files = [save([traces[i] for i in order[n::7]], f"{n}.mseed", reclen=512) for n in range(7)]
    recording = rig.open_recording(files, stations="A,B,C")
    np.testing.assert_array_equal(recording.signal(), counts)
    assert not recording.notes


@pytest.mark.filterwarnings("ignore")
def test_a_sac_interval_that_is_off_in_its_last_digit_is_250_hz(save, counts):
    sac = save([("A", 0, counts[0])], "a.sac")
    header = bytearray(sac.read_bytes())
    header[:4] = np.float32(1 / 249.99999).tobytes()
    sac.write_bytes(header)
    recording = rig.open_recording([sac, save([("B", 0, counts[1])])])
    assert recording.rates_hz == (250, 250)
    np.testing.assert_array_equal(recording.signal(), counts[:2])


@pytest.mark.parametrize("ppm", [100, -100, 1500])
def test_times_follow_the_records_and_not_the_stated_rate(save, ppm):
    true_s = np.arange(450_000) / 250 * (1 + ppm * 1e-6)
    pulse = np.round(1e4 * np.exp(-(((true_s - 1790) / 0.1) ** 2)) + 9 * np.sin(40 * true_s))
    traces = [("A", true_s[at], pulse[at : at + 1000]) for at in range(0, len(pulse), 1000)]
    signal = rig.open_recording(save(traces, reclen=8192)).signal()[0]
    assert not np.isnan(signal).any()
    assert signal.argmax() / 250 == pytest.approx(1790, abs=0.01)


def test_a_clock_whose_drift_changes_is_followed_too(save):
    true_s = np.arange(450_000) / 250
    true_s += 0.2 * np.sin(true_s * np.pi / 1800)
    pulse = 1e4 * np.exp(-(((true_s - 900) / 0.1) ** 2)) + 9 * np.sin(40 * true_s)
    files = [
        save([("A", true_s[at], pulse[at : at + 5000])], f"{at}.mseed")
        for at in range(0, len(pulse), 5000)
    ]
    assert np.nanargmax(rig.open_recording(files).signal()) / 250 == pytest.approx(900, abs=0.03)


def test_miniseed_that_ends_257_bytes_short(save, counts):
    path = save([("A", 0, counts[0])], reclen=512)
    path.write_bytes(whole := path.read_bytes()[:-512] + path.read_bytes()[-512:-257])
    cut = rig.open_recording(path)
    signal = cut.signal()
    assert "255 bytes" in cut.notes[0]
    path.write_bytes(whole[:-255])
    np.testing.assert_array_equal(signal, rig.open_recording(path).signal())


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "PCM_32", "FLOAT"])
def test_a_wav_has_a_station_for_each_channel(tmp_path, counts, subtype):
    signal = (counts[:2] - counts[:2].mean()) / 2 / np.abs(counts).max()
    soundfile.write(tmp_path / "two.wav", signal.T, 250, subtype)
    np.testing.assert_allclose(rig.open_recording(tmp_path / "two.wav").signal(), signal, atol=4e-5)


def test_a_station_of_zeros_is_named_and_the_others_count(classify, save, counts, plain_run):
    run = classify(save(three(counts * np.array([[1], [0], [1]], np.int32))))
    assert [station.dead for station in run.stations] == [False, True, False]
    assert any("B is dead" in note for note in run.notes)
    assert_same_vehicles(run, plain_run, within_s=0.5, classes=False)


@pytest.mark.parametrize(("gain", "offset"), [(1e-9, 0), (-3, 1e7)])
def test_units_do_not_matter(classify, save, counts, plain_run, gain, offset):
    assert_same_vehicles(classify(save(three(counts * float(gain) + offset))), plain_run)
