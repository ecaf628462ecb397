"""Settings files in TOML: reading, overriding, validating and documenting them."""
