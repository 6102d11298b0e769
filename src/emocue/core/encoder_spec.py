"""The record of one modality's encoder in a model directory."""

from pydantic import BaseModel, ConfigDict


class EncoderSpec(BaseModel):
    """Everything that determines an encoder's output, shared by training and prediction."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    """A built-in encoder's name, a hub id or a directory."""
    revision: str | None = None
    options: dict[str, bool | int | float | str] = {}
