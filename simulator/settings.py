"""What every table of a scenario shares."""

from pydantic import BaseModel, ConfigDict

RATE_HZ = 250


class ScenarioError(ValueError):
    """The scenario describes something that cannot be simulated."""


class Table(BaseModel):
    """A table of a scenario file. The docstring under a key is its reference entry."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )
