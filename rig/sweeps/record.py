"""`sweep.json`: every cell, and one row of estimates for each point."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pydantic import Field

from rig.scoring.gates import EXIT_CODES
from rig.stored import Stored
from rig.sweeps.cell import Cell
from rig.sweeps.estimates import Estimate, averaged, pooled


class Row(Stored):
    labels: dict[str, str]
    """The value of each axis."""
    sites: int
    """Runs that finished."""
    vehicles: int
    verdicts: dict[str, int]
    estimates: dict[str, Estimate | None]
    """By the names of a run's metrics. Speed error and latency are means of the sites' medians."""


class Sweep(Stored):
    """A finished sweep."""

    format_version: int = 1
    title: str
    command: str
    axes: dict[str, list[str]]
    seeds: list[int]
    notes: list[str]
    rows: list[Row]
    cells: list[Cell] = Field(repr=False)
    folder: Path = Field(exclude=True)

    @property
    def failures(self) -> list[str]:
        return [
            ", ".join([*map("=".join, self.rows[c.point].labels.items()), f"seed {c.seed}"])
            + f": {c.error}"
            for c in self.cells
            if c.error
        ]

    @property
    def exit_code(self) -> int:
        """A sweep looks for where the gates fail, so only a run with no result is an error."""
        return EXIT_CODES["bench_error"] if self.failures else 0


def summarise(labels: dict[str, str], cells: Sequence[Cell]) -> Row:
    sites = [cell.metrics for cell in cells if cell.metrics]
    named = [(m.right_class, m.right_class + m.wrong_class) for m in sites]
    directed = [(m.direction_accuracy, m.found) for m in sites if m.direction_accuracy is not None]
    return Row(
        labels=labels,
        sites=len(sites),
        vehicles=sum(m.vehicles for m in sites),
        verdicts=Counter(cell.verdict for cell in cells if cell.verdict),
        estimates={
            "recall": pooled([(m.found, m.vehicles) for m in sites], share=True),
            "precision": pooled([(m.found, m.found + m.false_alarms) for m in sites], share=True),
            "class_accuracy": pooled(named, share=True),
            "direction_accuracy": pooled([(round(a * n), n) for a, n in directed], share=True),
            "false_alarms_per_hour": pooled(
                [(m.false_alarms, m.hours) for m in sites], share=False
            ),
            "speed_error_kmh": averaged([s.median for m in sites if (s := m.speed_error_kmh)]),
            "latency_ms": averaged([s.median for m in sites if (s := m.latency_ms)]),
        },
    )
