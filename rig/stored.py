"""The base of everything that `run.json` holds."""

from pydantic import BaseModel, ConfigDict


class Stored(BaseModel):
    """Immutable. A field that is added later needs a default, so that old runs still open."""

    model_config = ConfigDict(frozen=True, defer_build=True)
