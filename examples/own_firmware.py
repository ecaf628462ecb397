"""A whole target for a `digital` bench, in the standard library alone: see docs/protocol.md.

It is a bare energy trigger that calls everything a car. Put your own code in `Detector`.
"""

import base64
import json
import struct
import sys
import threading
import time
import zlib

RATE_HZ = 250
BLOCK = 25
COUNTS_PER_VOLT = 50_000_000


class Detector:
    """Reports the energy's centre once a loud stretch has been over for half a second."""

    def __init__(self) -> None:
        self.energy = self.moment = self.peak = self.quiet_s = 0.0

    def push(self, time_s: float, counts: list[int]) -> float | None:
        power = sum(count**2 for count in counts) / len(counts) / COUNTS_PER_VOLT**2
        if power > max(200e-6**2, self.peak / 30):
            self.energy, self.moment = self.energy + power, self.moment + power * time_s
            self.peak, self.quiet_s = max(self.peak, power), 0
        elif self.energy:
            self.quiet_s += BLOCK / RATE_HZ
        if self.quiet_s < 0.5:
            return None
        centre_s = self.moment / self.energy
        self.energy = self.moment = self.peak = self.quiet_s = 0.0
        return centre_s


sending = threading.Lock()
signal = bytearray()
ended = threading.Event()


def send(kind: str, **fields: object) -> None:
    text = json.dumps({"type": kind, **fields}).encode()
    with sending:
        sys.stdout.buffer.write(b"%s %08x\n" % (text, zlib.crc32(text)))
        sys.stdout.buffer.flush()


def run(stations: int) -> None:
    """Takes each block when its time has come, as an ADC would."""
    detector, start_s, first = Detector(), time.monotonic() + 1, 0
    send("started", clock_s=start_s, counts_per_volt=COUNTS_PER_VOLT)
    size = stations * BLOCK
    while not ended.wait((ready_s := start_s + (first + BLOCK) / RATE_HZ) - time.monotonic()):
        if len(signal) < 4 * size:
            send("error", stage="stimulus", message="The signal came too late.")
            return
        counts = [
            round(v * COUNTS_PER_VOLT) for v in struct.unpack(f"<{size}f", signal[: 4 * size])
        ]
        del signal[: 4 * size]
        if (time_s := detector.push(first / RATE_HZ, counts)) is not None:
            result = {"time_s": time_s, "class": "car"}
            send("vehicle", **result, ready_clock_s=ready_s, clock_s=time.monotonic())
        data = base64.b64encode(struct.pack(f"<{size}i", *counts)).decode()
        send("samples", first=first, data=data)
        first += BLOCK
    send("stopped")


def main() -> None:
    for line in sys.stdin.buffer:
        text, _, checksum = line.strip().rpartition(b" ")
        if checksum != b"%08x" % zlib.crc32(text):
            send("error", stage="connection", message="A line from the host is damaged.")
            break
        match json.loads(text):
            case {"type": "hello"}:
                send("hello", protocol=1, firmware="example")
            case {"type": "ping", "id": number}:
                send("pong", id=number, clock_s=time.monotonic())
            case {"type": "start", "positions_m": positions_m}:
                threading.Thread(target=run, args=[len(positions_m)]).start()
            case {"type": "signal", "data": data}:
                signal.extend(base64.b64decode(data))
            case {"type": "stop"}:
                break
    ended.set()


if __name__ == "__main__":
    main()
