"""One reader for recordings in every format: files in, blocks at 250 Hz out."""
