"""A virtual ADS1256. Page and table numbers are those of its data sheet, SBAS288K."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from simulator.adc.chip import Spi, one_bit_late
from simulator.adc.inputs import Inputs

CLKIN_HZ = 7_680_000
REFERENCE_V = 2.5
_STATUS, _MUX, _ADCON, _DRATE, _IO, _OFC, _FSC, _REGISTERS = 0, 1, 2, 3, 4, 5, 8, 11
_WAKEUP, _RDATA, _RDATAC, _SDATAC, _RREG, _WREG = 0x00, 0x01, 0x03, 0x0F, 0x10, 0x50
_SELFCAL, _SELFOCAL, _SELFGCAL, _SYSOCAL, _SYSGCAL = range(0xF0, 0xF5)
_SYNC, _STANDBY, _RESET = 0xFC, 0xFD, 0xFE
_WRITABLE = (0x0E, 0xFF, 0x7F, *[0xFF] * 8)
_T6_CLOCKS, _T11_CLOCKS, _UPDATE_CLOCKS = 50, 24, 16
_LATENCY_S = 47e-6  # By how much table 13's settling times exceed the length of the filter.
# DRATE: samples a second, and the ideal full-scale calibration (table 18).
_RATES = {
    0xF0: (30_000, 0x44AC08), 0xE0: (15_000, 0x44AC08), 0xD0: (7500, 0x44AC08),
    0xC0: (3750, 0x44AC08), 0xB0: (2000, 0x494008), 0xA1: (1000, 0x494008),
    0x92: (500, 0x494008), 0x82: (100, 0x3A99A0), 0x72: (60, 0x4651F3), 0x63: (50, 0x3A99A0),
    0x53: (30, 0x4651F3), 0x43: (25, 0x3A99A0), 0x33: (15, 0x4651F3), 0x23: (10, 0x2EE14C),
    0x13: (5, 0x2EE14C), 0x03: (2.5, 0x2EE14C),
}  # fmt: skip
# Table 1, µV rms with the buffer on, at gains 1, 16 and 64. Slower rates scale as white noise.
_NOISE_UV = {
    30_000: (10.7, 2.42, 1.74), 15_000: (9.07, 2.13, 1.52), 7500: (7.25, 1.69, 1.19),
    3750: (5.39, 1.22, 0.91), 2000: (4.17, 0.94, 0.65), 1000: (2.93, 0.69, 0.49),
    500: (1.95, 0.50, 0.37),
}  # fmt: skip


class Ads1256:
    """One converter behind a multiplexer, with no FIFO, checksum or counter.

    Input `n` lies across pins AIN(2n) and AIN(2n+1), balanced about AINCOM.
    Not modelled: the sensor currents, the digital pins, and delays under a microsecond.
    """

    def __init__(self, inputs: Inputs, rng: np.random.Generator, now_s: float) -> None:
        self.payload = range(0)
        self._inputs = inputs
        self._rng = rng
        self._offsets = rng.normal(0, 3000, 8)  # Counts at each gain, until calibrated.
        self._gain_errors = rng.normal(1, 0.01, 8)
        self._clock_s = 1 / CLKIN_HZ
        self._switched_s = now_s
        self.power_on(now_s)

    def power_on(self, now_s: float) -> None:
        """Registers take their defaults (table 23), and the chip calibrates itself."""
        self._registers = bytearray([0x30, 0x01, 0x20, 0xF0, 0xE0]) + bytes(6)
        self._continuous = self._unread = False
        self._code, self._updated_s, self._deaf_until_s = 0, -math.inf, -math.inf
        self._pending: tuple[float, int] | None = None
        self.deselect(now_s)
        self._calibrate(_SELFCAL, now_s)

    def pulse_reset(self, now_s: float, length_s: float) -> None:
        """Page 7: the pin must stay low for four clocks."""
        if length_s >= 4 * self._clock_s:
            self.power_on(now_s + length_s)

    def set_clock(self, now_s: float, ppm: float) -> None:
        """Every delay and period scales with the crystal."""
        self._catch_up(now_s)
        self._clock_s = 1 / (CLKIN_HZ * (1 + ppm * 1e-6))

    def drdy_falls_s(self, now_s: float) -> float:
        """DRDY stays low until the conversion is read or the converter is restarted."""
        self._catch_up(now_s)
        return self._updated_s if self._unread else self._next_s

    def select(self, now_s: float) -> None:
        """Nothing happens before the first clock."""

    def deselect(self, now_s: float) -> None:
        """Page 26: raising CS resets the serial interface."""
        self._command: list[int] = []
        self._outgoing: list[int] = []
        self._sends_code = False
        self._reply_from_s = -math.inf

    def shift(self, data: bytes, now_s: float, spi: Spi) -> bytes:
        """Each byte is a command, an operand, or a clock for the reply."""
        garbled = spi.garbles(0.25 / self._clock_s)
        self.payload = range(0)
        reply = bytearray()
        for index, byte in enumerate(one_bit_late(data) if garbled else data):
            start_s = now_s + index * spi.byte_s
            self._catch_up(start_s)
            if self._continuous and not self._outgoing:
                self._load_code(start_s)
            if self._outgoing and self._sends_code:
                self.payload = range(self.payload.start if self.payload else index, index + 1)
            reply.append(self._byte(byte, start_s, start_s + spi.byte_s))
        return one_bit_late(bytes(reply)) if garbled else bytes(reply)

    @property
    def settling_s(self) -> float:
        """Table 13: from WAKEUP to DRDY."""
        return self._period_s + 0.18e-3 * CLKIN_HZ * self._clock_s

    def can_cycle(self, parts: Sequence[NDArray[np.uint8]], gap_s: float, spi: Spi) -> bool:
        """Whether every row is the cycle of figure 19, read twice, with the registers after it."""
        pattern: list[list[int | None]] = [
            [_WREG | _MUX, 0, None, _SYNC],
            [_WAKEUP, _RDATA],
            [0, 0, 0, _RDATA],
            [0, 0, 0, _RREG, 3],
            [0, 0, 0, 0],
        ]
        if [part.shape[1] for part in parts] != [len(expected) for expected in pattern]:
            return False
        busy_s = sum(part.shape[1] * spi.byte_s + gap_s for part in parts)
        return (
            all(
                byte is None or (column == byte).all()
                for part, expected in zip(parts, pattern, strict=True)
                for column, byte in zip(part.T, expected, strict=True)
            )
            and gap_s >= _T6_CLOCKS * self._clock_s
            and busy_s < self.settling_s
            and not (spi.garbles(0.25 / self._clock_s) or self._continuous)
            and not self._registers[_STATUS] & 0x08
            and self._registers[_DRATE] != 0xF0  # As after a reset, which the host must see soon.
            and self._next_s < math.inf
            and self._mux == self._registers[_MUX]
        )

    def cycle(
        self, parts: Sequence[NDArray[np.uint8]], times_s: NDArray[np.float64], spi: Spi
    ) -> NDArray[np.uint8]:
        """(rows, bytes): what `shift` gives for rows that `can_cycle` accepts, all at once.

        `times_s` is (rows, parts): when each part starts, never before the row's DRDY.
        """
        muxes = parts[0][:, 2]
        synced_s = times_s[:, 0] + 3 * spi.byte_s
        ready_s = times_s[:, 1] + spi.byte_s + self.settling_s
        self._catch_up(synced_s[0])
        extra = np.floor((synced_s[1:] - ready_s[:-1]) / self._period_s + 1e-6)
        codes = np.empty(len(muxes), ">i4")
        codes[0] = self._latched_code()
        codes[1:] = self._convert(muxes[:-1], ready_s[:-1] + extra * self._period_s)
        replies = np.zeros((len(muxes), 19), np.uint8)
        replies[:, 6:9] = replies[:, 10:13] = codes.view(np.uint8).reshape(-1, 4)[:, 1:]
        replies[:, 15:] = [self._registers[_STATUS] | 1, *self._registers[_MUX:_IO]]
        replies[:, 16] = muxes
        self._mux = self._registers[_MUX] = int(muxes[-1])
        self._code, self._unread, self._next_s = int(codes[-1]), False, float(ready_s[-1])
        return replies

    @property
    def _rate(self) -> tuple[float, int]:
        return _RATES.get(self._registers[_DRATE], _RATES[0xF0])

    @property
    def _period_s(self) -> float:
        return CLKIN_HZ * self._clock_s / self._rate[0]

    def _byte(self, byte: int, start_s: float, end_s: float) -> int:
        if self._outgoing:
            return self._send(byte, start_s, end_s)
        if start_s < self._deaf_until_s:
            return 0
        self._command.append(byte)
        opcode, *operands = self._command
        address = opcode & 15
        if opcode & 0xF0 == _RREG:
            if not operands:
                return 0
            registers = self._registers + bytes(32)
            registers[_STATUS] |= not self._unread
            self._outgoing = list(registers[address : address + (byte & 15) + 1])
            self._sends_code, self._reply_from_s = False, end_s + _T6_CLOCKS * self._clock_s
        elif opcode & 0xF0 == _WREG:
            if len(operands) > 1:
                self._write(address + len(operands) - 2, byte, end_s)
            if not operands or len(operands) < (operands[0] & 15) + 2:
                return 0
        else:
            self._execute(opcode, end_s)
        self._command = []
        return 0

    def _send(self, received: int, start_s: float, end_s: float) -> int:
        byte = self._outgoing.pop(0)
        if start_s < self._reply_from_s - 1e-9:
            # Page 6, t6: the output register was not loaded yet, so the whole reply slips.
            self._reply_from_s = -math.inf
            byte, *self._outgoing = one_bit_late(bytes([byte, *self._outgoing]))
            byte |= 0x80
        if self._sends_code:
            if self._pending or end_s > self._next_s - _UPDATE_CLOCKS * self._clock_s:
                byte ^= 0xFF  # Page 27: data read across an update is invalid.
            if not self._outgoing and not self._pending:
                self._unread = False
        if self._continuous and received in (_SDATAC, _RESET) and self._ends_continuous:
            self._continuous, self._outgoing = False, []
            self._execute(received, end_s)
        lsb_first = self._sends_code and self._registers[_STATUS] & 0x08
        return int(f"{byte:08b}"[::-1], 2) if lsb_first else byte

    def _load_code(self, now_s: float) -> None:
        self._catch_up(now_s)
        self._outgoing = list(self._latched_code().to_bytes(3, "big", signed=True))
        self._sends_code = True
        self._ends_continuous = self._unread  # Page 35: only while DRDY is low.

    def _execute(self, opcode: int, now_s: float) -> None:
        """Table 24."""
        if opcode in (_RDATA, _RDATAC):
            self._load_code(now_s)
            self._continuous = opcode == _RDATAC
            self._reply_from_s = now_s + _T6_CLOCKS * self._clock_s
        elif opcode in (_SYNC, _STANDBY):
            self._next_s, self._unread = math.inf, False
            self._deaf_until_s = now_s + _T11_CLOCKS * self._clock_s
        elif opcode in (_WAKEUP, 0xFF) and self._next_s == math.inf:
            self._mux, self._next_s = self._registers[_MUX], now_s + self.settling_s
        elif opcode == _RESET:
            self.power_on(now_s)
        elif _SELFCAL <= opcode <= _SYSGCAL:
            self._calibrate(opcode, now_s)

    def _write(self, address: int, value: int, now_s: float) -> None:
        if address >= _REGISTERS:
            return
        self._catch_up(now_s)
        if address == _MUX:
            self._switched_s = now_s
        else:
            self._latched_code()
        before = self._registers[address]
        self._registers[address] = before & ~_WRITABLE[address] | value & _WRITABLE[address]
        calibrated_bits = {_STATUS: 0x02, _ADCON: 0x07, _DRATE: 0xFF}.get(address, 0)
        if self._registers[_STATUS] & 0x04 and (before ^ value) & calibrated_bits:
            self._calibrate(_SELFCAL, now_s)

    def _calibrate(self, opcode: int, now_s: float) -> None:
        """Page 24. The chip takes no command until DRDY falls again (page 6, t11)."""
        log_gain = self._registers[_ADCON] & 7
        offset, scale = self._offsets[log_gain], 1 / self._gain_errors[log_gain]
        if opcode in (_SYSOCAL, _SYSGCAL):
            [applied] = self._counts(np.array([self._registers[_MUX]]), np.array([now_s]))
            offset, scale = offset + applied, scale * (2**23 - 1) / max(applied, 2**22)
        if opcode in (_SELFCAL, _SELFOCAL, _SYSOCAL):
            self._registers[_OFC:_FSC] = (round(offset) & 0xFFFFFF).to_bytes(3, "little")
        if opcode in (_SELFCAL, _SELFGCAL, _SYSGCAL):
            self._registers[_FSC:] = round(self._rate[1] * scale).to_bytes(3, "little")
        self._mux, self._unread = self._registers[_MUX], False
        self._deaf_until_s = self._next_s = now_s + 3 * self._period_s + 0.5e-3  # Table 21.

    def _catch_up(self, now_s: float) -> None:
        """Each new conversion overwrites the last, read or not."""
        if now_s < self._next_s - 1e-9:
            return
        extra = math.floor((now_s - self._next_s) / self._period_s + 1e-6)
        self._updated_s = self._next_s + extra * self._period_s
        self._next_s = self._updated_s + self._period_s
        # Page 22: without SYNC, the first conversion after a switch mixes both inputs.
        earlier = self._registers[_MUX] if extra else self._mux
        if self._updated_s > self._switched_s + _LATENCY_S:
            self._mux = self._registers[_MUX]
        self._pending, self._unread = (self._updated_s, earlier << 8 | self._mux), True

    def _latched_code(self) -> int:
        if self._pending:
            end_s, muxes = self._pending
            mixed = np.array(sorted({muxes >> 8, muxes & 255}))
            self._code = int(self._convert(mixed, np.full(len(mixed), end_s)).mean())
            self._pending = None
        return self._code

    def _counts(
        self, muxes: NDArray[np.integer], ends_s: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """What an ideal converter gives: equation 2's filter, on table 16's scale."""
        means_s = (*[1 / 30_000] * 4, 1 / self._rate[0])
        volts = np.zeros(len(muxes))
        for mux in set(muxes.tolist()):
            rows = np.flatnonzero(muxes == mux)
            shares = [0.0] * 8
            for pin, sign in ((mux >> 4, 0.5), (mux & 15, -0.5)):
                shares[pin // 2] += -sign if pin % 2 else sign
            for channel, share in enumerate(shares[:4]):
                if share:
                    centres_s = ends_s[rows] - sum(means_s) / 2
                    volts[rows] += share * self._inputs.volts([channel], centres_s, means_s)[0]
        return volts * self._counts_per_volt

    @property
    def _counts_per_volt(self) -> float:
        return (1 << min(self._registers[_ADCON] & 7, 6)) * (2**23 - 1) / (2 * REFERENCE_V)

    def _convert(
        self, muxes: NDArray[np.integer], ends_s: NDArray[np.float64]
    ) -> NDArray[np.int32]:
        if not len(muxes):
            return np.empty(0, np.int32)
        self._inputs.release(float(ends_s[0]) - 1)
        (rate_sps, ideal_scale), log_gain = self._rate, self._registers[_ADCON] & 7
        noise_uv = np.exp(
            np.interp(log_gain, (0, 4, 6), np.log(_NOISE_UV[max(int(rate_sps), 500)]))
        )
        noise_v = 1e-6 * noise_uv * math.sqrt(min(1, rate_sps / 500))
        raw = self._counts(muxes, ends_s) + self._offsets[log_gain]
        raw += self._rng.standard_normal(len(muxes)) * (noise_v * self._counts_per_volt)
        raw -= int.from_bytes(self._registers[_OFC:_FSC], "little", signed=True)
        raw *= int.from_bytes(self._registers[_FSC:], "little") / ideal_scale
        codes = np.rint(raw * self._gain_errors[log_gain]).clip(-(2**23), 2**23 - 1)
        return np.asarray(codes, np.int32)
