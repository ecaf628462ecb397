"""The world: traffic, wheel forces, ground, noise, geophones and virtual ADC chips."""
