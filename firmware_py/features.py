"""From one station's frames to the streaming network's input.

No feature changes with the signal's gain, offset or polarity. Training calls these same functions.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from firmware_py.frames import HOP, Flags, Floats
from firmware_py.samples import RATE_HZ

WINDOW = 256
LEVEL_FRAMES = 15
"""Powers are given relative to the mean level of this many frames."""
LIMITS = (-3.0, 2.5)
"""The range of every feature. One unit is 20 dB."""

_FINE_BINS = 64
_TOP_BIN = 112
_LEVEL_BINS = slice(7, 40)
_SHORT, _SHORT_HOP = 32, 10
_SHORT_BANDS = (2, 3, 4, 6, 9, 14)
_PER_HOP = HOP // _SHORT_HOP
_POWERS = _FINE_BINS - 1 + (_TOP_BIN - _FINE_BINS) // 4 + _PER_HOP * (len(_SHORT_BANDS) - 1)
_PHASES = 8

WIDTH = _POWERS + _PHASES + 2
SETTINGS = {"kind": "spectrogram", "revision": 1, "rate_hz": RATE_HZ, "hop": HOP, "width": WIDTH}
"""What a model file must state to be run on these features."""


def _hann(samples: int) -> Floats:
    return np.hanning(samples + 1)[:-1]


def _short_transforms() -> tuple[Floats, Floats]:
    """Matrices from a frame's newest samples to short spectra, and from their squares to bands."""
    bins = np.arange(_SHORT_BANDS[0], _SHORT_BANDS[-1])
    waves = _hann(_SHORT)[:, None] * np.exp(
        -2j * np.pi * np.outer(np.arange(_SHORT), bins) / _SHORT
    )
    spectra = np.hstack(
        [
            np.pad(
                waves.view(float), ((step * _SHORT_HOP, (_PER_HOP - 1 - step) * _SHORT_HOP), (0, 0))
            )
            for step in range(_PER_HOP)
        ]
    )
    member = np.digitize(bins, _SHORT_BANDS).repeat(2)[:, None] == np.arange(1, len(_SHORT_BANDS))
    return spectra, np.kron(np.eye(_PER_HOP), member / member.sum(axis=0) * 2 * WINDOW / _SHORT)


_TAPER = _hann(WINDOW)
_TO_SHORT_SPECTRA, _TO_SHORT_BANDS = _short_transforms()


def frame_spectra(frames: Floats, fit: Flags) -> Floats:
    """Each frame by itself, its level still in it: (rows, frames, WIDTH), zero where unfit.

    A long window resolves the comb that the axles' delay leaves in the spectrum, and short ones
    the impacts. The phases of the lowest bins follow the bowl that the weight presses.
    """
    kind = frames.dtype
    spectrum = np.fft.rfft(frames * _TAPER.astype(kind))
    spectrum[..., 1] += spectrum[..., 0] / 2  # the only bin that an offset leaks into
    power = spectrum[..., 1:_TOP_BIN].real ** 2 + spectrum[..., 1:_TOP_BIN].imag ** 2
    fine, upper = power[..., : _FINE_BINS - 1], power[..., _FINE_BINS - 1 :]
    coarse = (upper[..., ::4] + upper[..., 1::4] + upper[..., 2::4] + upper[..., 3::4]) / 4
    newest = np.ascontiguousarray(frames[..., -len(_TO_SHORT_SPECTRA) :])
    short = (newest @ _TO_SHORT_SPECTRA.astype(kind)) ** 2 @ _TO_SHORT_BANDS.astype(kind)

    out = np.zeros((*fit.shape, WIDTH), kind)
    tiny = np.finfo(kind).tiny
    out[..., :_POWERS] = np.log10(np.concatenate([fine, coarse, short], axis=2) + tiny) / 2
    low = spectrum[..., 1:4] / np.sqrt(fine[..., :3] + tiny)
    one, two, three = low[..., 0], low[..., 1], low[..., 2]
    pairs = np.stack([one * one, one * two.conj(), two * three.conj(), three * three], axis=2)
    out[..., _POWERS:-2] = np.concatenate([pairs.real, pairs.imag], axis=2) / 2
    out[..., -2] = out[..., _LEVEL_BINS].mean(axis=2)
    out[..., -1] = 1
    out[~fit] = 0
    return out


def levelled(spectra: Floats) -> Floats:
    """The features: `frame_spectra` without its level, for all but the first `LEVEL_FRAMES`."""
    sums = sliding_window_view(spectra[..., -2:], LEVEL_FRAMES, axis=1).sum(axis=3)
    level = sums[..., 0] / np.maximum(sums[..., 1], 1)
    features = spectra[:, LEVEL_FRAMES:].copy()
    features[..., :_POWERS] -= level[:, 1:, None]
    features[..., -2] = np.where(sums[:, :-1, 1] > 0, np.diff(level, axis=1) * LEVEL_FRAMES, 0)
    features[features[..., -1] == 0] = 0
    return np.clip(features, *LIMITS, out=features)
