"""The chips that have a driver."""

from firmware_py.adc.ads131m04 import Ads131m04
from firmware_py.adc.ads1256 import Ads1256
from firmware_py.adc.driver import AdcConfig, Driver

DRIVERS: dict[str, type[Driver]] = {"ads131m04": Ads131m04, "ads1256": Ads1256}


def make_driver(config: AdcConfig) -> Driver:
    """The driver, not yet started. ValueError names what the chip cannot do."""
    driver = DRIVERS[config.chip]
    if not 1 <= config.stations <= driver.max_stations:
        raise ValueError(
            f"One {config.chip.upper()} reads 1 to {driver.max_stations} stations, "
            f"not {config.stations}."
        )
    return driver(config)
