"""Scenario files, and the built-in ones."""

from pathlib import Path

DEFAULT = "campus"


def built_in() -> dict[str, Path]:
    """The file of each built-in scenario."""
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}
