"""The failures that the firmware explains to its user in one message."""


class ModelError(Exception):
    """The model file, or the runtime that should run it, cannot be used."""


class HardwareError(Exception):
    """The bus, a pin or the ADC is missing or broken."""

    def __init__(self, message: str, stage: str = "chip") -> None:
        """`stage` is the link of the chain that failed, as `rig doctor` names it."""
        super().__init__(message)
        self.stage = stage
