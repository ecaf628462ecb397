"""`rig synth`."""

from typing import Any

import click

import rig
from rig.cli import options
from rig.cli.terminal import finish, progress_bar


@click.command()
@options.simulation
@options.output
def command(as_json: bool, **arguments: Any) -> None:
    """Write only a scenario's signals and truth.

    The signals are miniSEED with StationXML, and the truth is CSV.

    \b
    Example:
      rig synth busy --duration 10m --out signals
    """
    with progress_bar("Simulating") as progress:
        run = rig.synth(**arguments, progress=progress)
    finish(run, as_json=as_json)
