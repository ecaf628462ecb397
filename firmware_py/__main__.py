"""`python -m firmware_py` is `geophone-firmware`."""

from firmware_py.command import main

raise SystemExit(main())
