"""A bench file. `python -m rig.bench.settings > docs/bench-reference.md` renews its page."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PrivateAttr, field_validator, model_validator

from rig.errors import InputError
from rig.settings.describe import reference, template
from rig.settings.load import read_toml, validate
from simulator.adc.settings import Faults
from simulator.geophone import GeophoneSettings
from simulator.settings import Table

LOCAL = "local"
Pin = Annotated[int, Field(ge=0, le=511)]
Text = Annotated[str, Field(min_length=1)]


class TargetSettings(Table):
    """Where the firmware runs. With no `ssh`, `serial` or `command`, it is a process here."""

    ssh: Text | None = None
    """`user@host`, or a name from your SSH configuration. Log in once first: an unknown host
    key is refused, and no password is asked for."""
    ssh_port: Annotated[int, Field(ge=1, le=65_535)] | None = None
    """The SSH server's port."""
    ssh_config: Path | None = None
    """An SSH configuration in place of your own, for the key and the known hosts. Relative to
    the bench file."""
    python: Text = "python3"
    """The target's Python, 3.11 or later."""
    folder: Text = "geophone-rig"
    """Where `rig deploy` installs, relative to the home folder on the target."""
    firmware: Literal["same", "installed"] = "same"
    """`same` refuses a deployed firmware whose code differs from this machine's."""
    command: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    """Your own firmware: a program and its arguments. It runs in the bench file's folder, or on
    the `ssh` target."""
    serial: Text | None = None
    """Your own firmware on this serial port."""
    baud: Annotated[int, Field(ge=115_200, le=12_000_000)] = 115_200
    """The serial port's speed."""
    lock_file: Text = "/tmp/geophone-rig.lock"
    """On the `ssh` target, or else here. Benches that name the same file take turns."""
    timeout_s: Annotated[float, Field(ge=1, le=600)] = 10
    """A running target that sends no samples for this long is a bench error."""

    @model_validator(mode="after")
    def _has_one_way_in(self) -> Self:
        if self.serial and (self.ssh or self.command):
            raise ValueError("give serial, or ssh and command, but not both")
        if self.ssh and (self.ssh.split() != [self.ssh] or self.ssh[0] == "-" or ":" in self.ssh):
            raise ValueError("ssh should be user@host alone. A port goes in ssh_port")
        if not self.ssh and (self.ssh_port or self.ssh_config):
            raise ValueError("ssh_port and ssh_config need ssh")
        return self


class BenchAdc(Table):
    """The converter. A key that is left out is the scenario's."""

    chip: Literal["ads131m04", "ads1256"] | None = None
    """The chip on the bench."""
    gain: Literal[1, 2, 4, 8, 16, 32, 64, 128] | None = None
    """Amplifier gain."""
    rate_sps: Literal[250, 500, 1000] | None = None
    """Conversions a second per station."""
    spi_hz: Annotated[int, Field(ge=1000, le=125_000_000)] | None = None
    """SPI clock."""

    @field_validator("chip", mode="before")
    @classmethod
    def _in_any_case(cls, value: Any) -> Any:
        return value.lower() if isinstance(value, str) else value


class WiringSettings(Table):
    """`analog`: where the ADC is connected, if not as on the hardware page. BCM numbers."""

    spi_device: Text | None = None
    """Default: /dev/spidev0.0."""
    pin_library: Literal["gpiod", "rpi-gpio"] | None = None
    """Default: gpiod."""
    gpio_chip: Text | None = None
    """Default: the one that serves the Pi's header."""
    drdy_pin: Pin | None = None
    """Default: 17."""
    reset_pin: Pin | None = None
    """Default: 18."""
    cs_pin: Pin | None = None
    """Default: the SPI device's own; 22 for the ADS1256."""


class SoundSettings(Table):
    """`analog`: the sound card on this machine. Without it the bench can only record."""

    device: Text
    """Its name, or a part of it. `python -m sounddevice` lists them."""
    outputs: Annotated[
        tuple[Annotated[int, Field(ge=1, le=64)], ...], Field(min_length=1, max_length=4)
    ] = (1, 2, 3)
    """The card's output for each station, from 1."""
    full_scale_mv: Annotated[float, Field(ge=0.1, le=5000)]
    """Peak voltage at the ADC, after the attenuator, when the card plays at full scale."""
    max_mv: Annotated[float, Field(ge=0.1, le=5000)] = 100
    """The stimulus never exceeds this at the ADC."""
    rate_hz: Annotated[int, Field(ge=8000, le=192_000)] = 48_000
    """The card's sample rate."""

    @model_validator(mode="after")
    def _has_an_output_each(self) -> Self:
        if len(set(self.outputs)) < len(self.outputs):
            raise ValueError("each station needs an output of its own")
        return self


class LimitSettings(Table):
    """What a sound bench keeps. Past one of these, a run is a bench error."""

    max_lost_share: Annotated[float, Field(ge=0, lt=1)] = 0.02
    """Share of the samples that may be lost, apart from the scenario's own faults."""
    max_noise_uv: Annotated[float, Field(gt=0, le=1e6)] = 20
    """RMS at a silent input."""
    max_gain_error_db: Annotated[float, Field(gt=0, le=6)] = 3
    """How far a channel's gain may lie from the stated one. Less than this is corrected."""
    max_crosstalk_db: Annotated[float, Field(ge=-120, le=-6)] = -30
    """How much of one station may show in another."""
    max_drift_ppm: Annotated[float, Field(gt=0, le=1000)] = 300
    """Between the sound card's clock and the target's."""


class Bench(Table):
    """A target, and the way in which the signal reaches it."""

    format_version: Literal[1] = 1
    """The version of this file's format."""
    mode: Literal["digital", "analog"]
    """`digital` streams the signal to a virtual chip on the target. `analog` reads its ADC."""
    description: str = ""
    """Free text, which goes into each run's record."""
    positions_m: (
        Annotated[
            tuple[Annotated[float, Field(ge=-1e6, le=1e6)], ...], Field(min_length=1, max_length=4)
        ]
        | None
    ) = None
    """For `rig record` and `rig doctor`: each geophone's metres along the road."""
    target: TargetSettings = TargetSettings()
    adc: BenchAdc = BenchAdc()
    wiring: WiringSettings = WiringSettings()
    sound: SoundSettings | None = None
    geophone: GeophoneSettings = GeophoneSettings()
    limits: LimitSettings = LimitSettings()
    faults: Faults = ()
    _name: str = PrivateAttr("custom")
    _folder: Path = PrivateAttr(default_factory=Path.cwd)

    @field_validator("mode", mode="before")
    @classmethod
    def _in_any_case(cls, value: Any) -> Any:
        return value.lower() if isinstance(value, str) else value

    @model_validator(mode="after")
    def _fits_its_mode(self) -> Self:
        if self.mode == "digital" and (self.sound or self.wiring != WiringSettings()):
            raise ValueError('[sound] and [wiring] need mode = "analog"')
        if self.mode == "analog" and self.faults:
            raise ValueError("[[faults]] break a virtual chip, and an analog bench has none")
        return self

    @property
    def name(self) -> str:
        """What `--bench` was given."""
        return self._name

    @property
    def folder(self) -> Path:
        """Where the file's relative paths start."""
        return self._folder


BenchSource = str | os.PathLike[str] | Bench


def load_bench(source: BenchSource) -> Bench:
    """A bench file, or `local`."""
    if isinstance(source, Bench):
        return source
    if isinstance(source, str) and source.lower() == LOCAL:
        bench = Bench(mode="digital")
        bench._name = LOCAL
        return bench
    if not (path := Path(source)).exists():
        raise InputError(
            f"There is no bench file '{source}'. `rig init bench` writes one, and "
            "`--bench local` needs none."
        )
    bench = validate(Bench, read_toml(path), str(path))
    bench._name, bench._folder = os.fspath(source), path.absolute().parent
    return bench


def starting_file(mode: str) -> str:
    """What `rig init bench` writes."""
    values: dict[str, Any] = {"format_version": 1, "mode": mode}
    if mode == "analog":
        values["adc"] = {"chip": "ads131m04"}
        values["sound"] = {"device": "USB", "outputs": [1, 2, 3], "full_scale_mv": 50}
    return "## A bench for `rig hil`. A line with a single # is a key that you can set.\n\n" + (
        template(Bench, values)
    )


def reference_page() -> str:
    return (
        "# Bench reference\n\nEvery key of a bench file, which is TOML. `rig init bench` writes "
        "one to start from, and\n[the bench guide](bench.md) explains it. `[geophone]` describes "
        "the sensors for `rig record`.\n`[[faults]]` break a digital bench's virtual chip without "
        "telling the checks, to rehearse them.\n`python -m rig.bench.settings` generates this "
        "page.\n\n" + reference(Bench)
    )


if __name__ == "__main__":
    sys.stdout.write(reference_page())
