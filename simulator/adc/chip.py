"""What a virtual chip offers to the board that it sits on."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from simulator.adc.inputs import Inputs


@dataclass(frozen=True)
class Spi:
    """How the host drives the bus."""

    mode: int
    speed_hz: float

    @property
    def byte_s(self) -> float:
        """Time on the wire of one byte."""
        return 8 / self.speed_hz

    def garbles(self, max_hz: float) -> bool:
        """Whether a mode 1 chip with this limit is sampled while its bits change."""
        return self.mode != 1 or self.speed_hz > max_hz


def one_bit_late(data: bytes) -> bytes:
    """What a receiver gets that samples each bit before it has settled."""
    return (int.from_bytes(data, "big") >> 1).to_bytes(len(data), "big")


class Chip(Protocol):
    """A converter at its pins. Times are the host's seconds, and never go back."""

    payload: range
    """The bytes of the last reply that carried a conversion or its checksum."""

    def __init__(self, inputs: Inputs, rng: np.random.Generator, now_s: float) -> None: ...

    def select(self, now_s: float) -> None:
        """CS falls."""

    def shift(self, data: bytes, now_s: float, spi: Spi) -> bytes:
        """Clock bytes in from `now_s` on, and return those clocked out."""

    def deselect(self, now_s: float) -> None:
        """CS rises."""

    def drdy_falls_s(self, now_s: float) -> float:
        """When DRDY fell if it is low, else when it will; infinite if it never will."""

    def pulse_reset(self, now_s: float, length_s: float) -> None:
        """Hold the reset pin low."""

    def power_on(self, now_s: float) -> None:
        """Start afresh, as after a loss of power."""

    def set_clock(self, now_s: float, ppm: float) -> None:
        """From now on the crystal runs this much faster than its nominal rate."""
