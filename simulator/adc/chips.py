"""The chips that can be simulated."""

from simulator.adc.ads131m04 import Ads131m04
from simulator.adc.ads1256 import Ads1256
from simulator.adc.chip import Chip

CHIPS: dict[str, type[Chip]] = {"ads131m04": Ads131m04, "ads1256": Ads1256}
