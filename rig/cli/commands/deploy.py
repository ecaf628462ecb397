"""`rig deploy`."""

from dataclasses import asdict
from typing import Any

import click

import rig
from rig.cli import benches, options
from rig.cli.terminal import say, say_json


@click.command()
@benches.bench
@options.model
@click.option("--rollback", is_flag=True, help="Go back to the release before this one.")
@click.option(
    "--wheels",
    type=click.Path(exists=True, file_okay=False),
    metavar="DIR",
    help="Take the libraries that the target lacks from here, not from the internet.",
)
@options.as_json
def command(as_json: bool, **arguments: Any) -> None:
    """Install the firmware and a model on a bench's target, over SSH.

    \b
    Example:
      rig deploy --bench bench.toml --model site.tflite
    """
    done = rig.deploy(**arguments)
    if as_json:
        say_json(asdict(done))
        return
    if done.libraries:
        say(f"Sent {', '.join(done.libraries)}.")
    for note in done.notes:
        say(f"Note: {note}")
    say(f"Release {done.release} passed its checks on the target, and is current.")
