"""Virtual ADC chips that speak SPI bytes. Only `settings` needs more than NumPy."""
