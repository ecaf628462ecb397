"""`rig init`."""

import shlex
from pathlib import Path

import click

from rig.cli.terminal import say
from rig.errors import InputError
from rig.scenarios import DEFAULT, built_in

_KINDS = ("scenario",)


@click.command()
@click.argument("words", metavar="[scenario] [FILE]", nargs=-1, type=click.Path())
@click.option(
    "--from",
    "base",
    type=click.Choice(list(built_in()), case_sensitive=False),
    default=DEFAULT,
    help=f"The built-in scenario to start from [{DEFAULT}].",
)
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
def command(words: tuple[str, ...], base: str, force: bool) -> None:
    """Write a commented scenario file to start from.

    FILE is scenario.toml unless you name another.

    \b
    Example:
      rig init scenario my-road.toml --from busy
    """
    from rig.scenarios.pages import starting_file

    kind, names = (words[0], words[1:]) if words and words[0] in _KINDS else (_KINDS[0], words)
    path = Path(names[0] if names else f"{kind}.toml")
    if len(names) > 1 or path.suffix.lower() != ".toml":
        raise InputError(f"Give the kind ({', '.join(_KINDS)}) and a file name that ends in .toml.")
    if path.exists() and not force:
        raise InputError(f"{path} exists. Name another file, or give --force to replace it.")
    path.write_text(starting_file(base), encoding="utf-8")
    say(f"Wrote {path}. Run it with: rig simulate {shlex.quote(str(path))}")
