import io
import json
import random
import re
import zlib

import numpy as np
import pytest

from firmware_py import protocol
from firmware_py.protocol import ProtocolError
from rig.bench.messages import Said, parse

ODD_VALUES = [
    None,
    True,
    -1,
    2**70,
    1e308,
    float("nan"),
    "",
    "\ud800",
    "x" * 3000,
    [],
    [[]],
    {"": {}},
]


@pytest.fixture(scope="module")
def documented(pytestconfig):
    """The target's lines in the manual's conversation."""
    page = (pytestconfig.rootpath / "docs/protocol.md").read_text(encoding="utf-8")
    return [f"{line}\n".encode() for line in re.findall(r"^target: (.*)$", page, re.MULTILINE)]


def framed(text):
    return b"%s %08x\n" % (text, zlib.crc32(text))


def test_a_line_is_json_and_its_crc32():
    assert protocol.encode("stop") == b'{"type":"stop"} f64dc391\n'
    assert protocol.decode(b'{"type":"stop"} F64DC391\r\n') == {"type": "stop"}


def test_every_line_of_the_manual_is_understood(documented):
    kinds = {type(parse(line)) for line in documented}
    assert kinds == set(Said.__subclasses__())


def test_text_and_later_additions_are_passed_over():
    assert parse(b"U-Boot 2024.01\n") is None
    assert parse(protocol.encode("weather", rain=True)) is None
    assert parse(protocol.encode("pong", id=1, clock_s=2, mood="fine")).clock_s == 2


def test_samples_go_a_moment_at_a_time_in_little_endian():
    counts = np.array([[1, 2], [-1, protocol.MISSING]])
    text = protocol.packed(counts, "<i4")
    assert text == "AQAAAP////8CAAAAAAAAgA=="
    assert protocol.unpacked(text, 2, "<i4").tolist() == counts.tolist()
    for broken, stations in ((text, 3), (text[:-3], 2), ("é", 1)):
        with pytest.raises(ProtocolError):
            protocol.unpacked(broken, stations, "<i4")


def test_a_cut_line_is_dropped_and_an_endless_one_refused(monkeypatch):
    assert list(protocol.lines(io.BytesIO(b"one\ntw"))) == [b"one\n"]
    monkeypatch.setattr(protocol, "MAX_LINE_BYTES", 100)
    with pytest.raises(ProtocolError, match="longer than 100"):
        list(protocol.lines(io.BytesIO(bytes(1000))))


def test_no_flipped_bit_changes_a_message(documented):
    rng = random.Random(1)
    for _ in range(3000):
        line = rng.choice(documented)
        damaged = bytearray(line)
        damaged[rng.randrange(len(line) - 1)] ^= 1 << rng.randrange(8)
        try:
            assert parse(bytes(damaged)) in (None, parse(line))
        except ProtocolError:
            continue


def test_any_line_gives_a_message_or_a_protocol_error(documented):
    """These have right checksums, as from a firmware with a bug."""
    rng, outcomes = random.Random(2), {"refused": 0, "taken": 0}
    texts = [b'{"a":' * 5000, b'{"type":"pong","id":' + b"9" * 5000 + b"}", b"{\xff}", b"{}"]
    for _ in range(3000):
        text = rng.choice(documented).rpartition(b" ")[0]
        if rng.random() < 0.7:
            message = json.loads(text)
            message[rng.choice(list(message))] = rng.choice(ODD_VALUES)
            texts.append(json.dumps(message).encode())
        else:
            cut = rng.randrange(1, len(text))
            texts.append(
                text[:cut] + rng.randbytes(rng.randrange(3)) + text[cut + rng.randrange(9) :]
            )
    for text in texts:
        try:
            said = parse(framed(text))
        except ProtocolError as error:
            outcomes["refused"] += len(str(error).encode()) < 400
        else:
            outcomes["taken"] += said is None or bool(said.model_dump_json())
    assert sum(outcomes.values()) == len(texts)
    assert min(outcomes.values()) > 100
