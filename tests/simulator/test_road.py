import numpy as np
import pytest
from scipy import signal

from simulator.site.road import STEP_M, draw_surface


def heights(roughness_m3, defects_per_m, length_m=3000):
    surface = draw_surface(np.random.default_rng(1), 0, length_m, roughness_m3, defects_per_m)
    return np.fft.irfft(surface.spectra)


def test_roughness_follows_iso_8608():
    cycles_per_m, power = signal.welch(heights(16e-6, 0), 1 / STEP_M, nperseg=4096)
    band = (cycles_per_m > 0.2) & (cycles_per_m < 10)
    gd = power[:, band] * (cycles_per_m[band] / 0.1) ** 2
    assert gd.mean(axis=1) == pytest.approx([16e-6] * 3, rel=0.05)


def test_tracks_share_long_waves_and_not_short_ones():
    left, _, right = heights(16e-6, 0)
    cycles_per_m, coherence = signal.coherence(left, right, 1 / STEP_M, nperseg=4096)
    assert np.interp(0.05, cycles_per_m, coherence) > 0.55
    assert coherence[cycles_per_m > 2].mean() < 0.05


def test_defects_have_their_number_and_height():
    track = heights(0, 0.05)[0]
    peaks, _ = signal.find_peaks(np.abs(track).round(4), height=0.002)
    # Joints and patches cross every track, and a manhole lies in one of three.
    assert len(peaks) == pytest.approx(0.05 * 3000 * 7 / 9, rel=0.25)
    assert 0.003 < np.median(np.abs(track[peaks])) < 0.02
