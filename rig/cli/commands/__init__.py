"""One module for each command, holding a click command named `command`.

`rig --help` imports them all, so each imports only click and `rig.cli` at its top.
"""
