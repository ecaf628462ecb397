"""`rig bundle`."""

from typing import Any

import click

from rig.cli import options
from rig.cli.terminal import say, say_json


@click.command()
@click.argument("network", type=click.Path())
@click.option(
    "--band",
    "band_hz",
    type=(float, float),
    default=(5, 35),
    metavar="LOW HIGH",
    help="In Hz [5 35].",
)
@click.option(
    "--scaling",
    type=click.Choice(["min-max", "rms"]),
    default="min-max",
    help="Of each window, after the band-pass and a Hamming taper [min-max].",
)
@click.option(
    "--outputs",
    default="bus,car,motorcycle,noise",
    metavar="A,B,C,D",
    help="The classes in the network's order [bus,car,motorcycle,noise].",
)
@options.output
def command(as_json: bool, outputs: str, **arguments: Any) -> None:
    """Make a model file of your own full-int8 TFLite network.

    The network takes one window of waveform at 250 Hz, and gives four probabilities.

    \b
    Example:
      rig bundle study/paper-network.tflite --out paper
      rig simulate --model paper/model.tflite
    """
    from rig.jobs.bundle import bundle

    path = bundle(**arguments, outputs=[name.strip().lower() for name in outputs.split(",")])
    say_json({"model": str(path)}) if as_json else say(f"Model: {path}")
