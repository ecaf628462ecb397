"""`rig doctor`."""

import sys
from typing import TYPE_CHECKING, Any

import click

import rig
from rig.cli import benches, options
from rig.cli.terminal import say, say_json, say_verdict

if TYPE_CHECKING:
    from rig.jobs.doctor import Check


@click.command()
@benches.bench
@benches.wait
@options.as_json
def command(as_json: bool, **arguments: Any) -> None:
    """Check a bench stage by stage, and name the first that is broken.

    \b
    Example:
      rig doctor --bench bench.toml
    """

    def show(check: "Check") -> None:
        if check.outcome != "broken":
            say(f"  {check.stage:15}{check.outcome:9}{check.detail}")

    found = rig.doctor(**arguments, progress=None if as_json else show)
    if as_json:
        say_json(found.model_dump())
    elif found.broken:
        say_verdict(f"BROKEN: {found.broken.stage}", found.exit_code)
        say(f"  {found.broken.detail}")
    else:
        say_verdict(f"SOUND: {found.mode} bench, {found.target} target", found.exit_code)
    sys.exit(found.exit_code)
