"""What every table of a scenario shares."""

from collections.abc import Iterable
from difflib import get_close_matches

from pydantic import BaseModel, ConfigDict

RATE_HZ = 250
MAX_DURATION_S = 31 * 86_400


class ScenarioError(ValueError):
    """The scenario describes something that cannot be simulated."""


class Table(BaseModel):
    """A table of a scenario file. The docstring under a key is its reference entry."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )


def unknown(what: str, name: str, known: Iterable[str]) -> ScenarioError:
    """The error for a name that is not among the known ones."""
    names = sorted(known)
    near = "".join(f" Did you mean {each!r}?" for each in get_close_matches(name.lower(), names, 1))
    return ScenarioError(f"Unknown {what} {name!r}.{near} Known: {', '.join(names)}.")
