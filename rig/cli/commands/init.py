"""`rig init`."""

import shlex
from pathlib import Path

import click

from rig.cli.terminal import say
from rig.errors import InputError
from rig.scenarios import DEFAULT, built_in

_KINDS = ("scenario", "bench")


@click.command()
@click.argument("words", metavar="[scenario|bench] [FILE]", nargs=-1, type=click.Path())
@click.option(
    "--from",
    "base",
    type=click.Choice(list(built_in()), case_sensitive=False),
    default=DEFAULT,
    help=f"The built-in scenario to start from [{DEFAULT}].",
)
@click.option(
    "--mode",
    type=click.Choice(["digital", "analog"], case_sensitive=False),
    help="The kind of bench [digital].",
)
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
def command(words: tuple[str, ...], base: str, mode: str | None, force: bool) -> None:
    """Write a commented scenario or bench file to start from.

    FILE is scenario.toml or bench.toml unless you name another.

    \b
    Examples:
      rig init scenario my-road.toml --from busy
      rig init bench --mode analog
    """
    from rig.bench import settings
    from rig.scenarios import pages

    kind, names = (words[0], words[1:]) if words and words[0] in _KINDS else (_KINDS[0], words)
    path = Path(names[0] if names else f"{kind}.toml")
    if len(names) > 1 or path.suffix.lower() != ".toml":
        raise InputError(f"Give the kind ({', '.join(_KINDS)}) and a file name that ends in .toml.")
    if path.exists() and not force:
        raise InputError(f"{path} exists. Name another file, or give --force to replace it.")
    if mode and kind != "bench":
        raise InputError("--mode is for a bench: rig init bench --mode analog.")
    if kind == "bench":
        text, next_step = (
            settings.starting_file(mode or "digital"),
            "Check it with: rig doctor --bench",
        )
    else:
        text, next_step = pages.starting_file(base), "Run it with: rig simulate"
    path.write_text(text, encoding="utf-8")
    say(f"Wrote {path}. {next_step} {shlex.quote(str(path))}")
