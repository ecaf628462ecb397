"""`python -m rig.target`: the firmware as a bench's target."""

from firmware_py.agent import main
from rig.target.streamed import StreamedChip

main(StreamedChip())
