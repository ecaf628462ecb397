"""Everything that shakes the geophones and is not a vehicle to count."""
