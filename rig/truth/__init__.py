"""Truth files, as the rig writes them and as people type them."""
