"""`rig classify`."""

from typing import Any

import click

import rig
from rig.cli import options
from rig.cli.terminal import finish, progress_bar


@click.command()
@click.argument("recordings", metavar="RECORDING...", nargs=-1, required=True, type=click.Path())
@options.reading
@click.option("--truth", type=click.Path(), metavar="CSV", help="Labels to score against.")
@click.option(
    "--set",
    "overrides",
    multiple=True,
    metavar="gates.KEY=VALUE",
    help="Judge by a gate, such as gates.min_recall=0.9. Repeatable.",
)
@click.option("--from", "start", metavar="TIME", help="Begin this long after the first sample.")
@click.option("--to", "stop", metavar="TIME", help="End this long after the first sample.")
@options.model
@options.output
def command(as_json: bool, **arguments: Any) -> None:
    """Count the vehicles in a recording or a run folder.

    Reads miniSEED, SAC, WAV, NumPy and CSV at 100 Hz or more. Several files, or a folder of
    them, are one recording.

    \b
    Example:
      rig classify logger.csv --stations north,south --positions 0,20
    """
    with progress_bar("Classifying") as progress:
        run = rig.classify(**arguments, progress=progress)
    finish(run, as_json=as_json)
