"""`rig record`."""

import shlex
import sys
from dataclasses import asdict
from typing import Any

import click

import rig
from rig.cli import benches, options
from rig.cli.terminal import say, say_json
from rig.durations import format_duration


@click.command()
@benches.bench
@click.option("--duration", metavar="TIME", help="Such as 10m or 24h [until Ctrl-C].")
@click.option("--positions", metavar="0,15,30", help="Each geophone's metres along the road.")
@benches.wait
@click.option("--out", type=click.Path(file_okay=False), metavar="DIR", help="[new, under runs/]")
@click.option("--force", is_flag=True, help="Add to the recording in --out. Nothing is replaced.")
@options.as_json
def command(as_json: bool, **arguments: Any) -> None:
    """Record a bench's geophones as miniSEED with StationXML.

    \b
    Example:
      rig record --bench bench.toml --positions 0,15,30 --duration 1h
    """
    with benches.live_status(vehicles=False) as progress:
        done = rig.record(**arguments, progress=progress)
    if as_json:
        say_json(asdict(done) | {"folder": str(done.folder)})
    else:
        for note in done.notes:
            say(f"Note: {note}")
        say(
            f"Recorded {format_duration(done.duration_s)} ({done.mode} mode, {done.target} "
            f"target); {done.lost_samples} samples lost.\n"
            f"Count its vehicles with: rig classify {shlex.quote(str(done.folder))}"
        )
    sys.exit(130 if done.interrupted else 0)
