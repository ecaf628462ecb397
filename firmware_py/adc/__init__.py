"""Drivers: from a chip's SPI bytes to numbered, timed conversions."""
