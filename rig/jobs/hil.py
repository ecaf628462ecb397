"""Run a scenario or a recording on a bench, in real time."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from firmware_py.bundle import DEFAULT_MODEL, Model
from rig.bench import twin
from rig.bench.errors import StageError
from rig.bench.link import connect
from rig.bench.session import Session, adc_of
from rig.bench.settings import Bench, BenchSource, load_bench
from rig.bench.stimulus import Stimulus, replayed, simulated
from rig.bench.trial import Trial
from rig.durations import parse_duration
from rig.errors import InputError, as_input_errors
from rig.jobs.command_line import command_line
from rig.jobs.firmware import ModelSource, open_model
from rig.jobs.simulate import FIRST_MIDNIGHT
from rig.jobs.sources import Names, Positions, Source, open_source
from rig.recordings.recording import PathLike, as_paths
from rig.runs.folder import RunFolder, claim
from rig.runs.record import BenchInfo, ModelInfo, Run, Setup
from rig.runs.signals import station_codes
from rig.runs.writer import RESULTS, SIGNALS, STATIONS, TRAFFIC, TRUTH, RunWriter
from rig.scenarios import DEFAULT
from rig.scenarios.load import ScenarioSource, load_scenario, scenario_name
from rig.scenarios.model import Scenario
from rig.scoring.gates import GateSettings, judge
from rig.scoring.metrics import measure
from rig.scoring.passes import Pass, Span, pair_up
from rig.settings.load import Overrides, parse_overrides
from rig.tables.stamps import Calendar
from rig.truth.read import read_truth
from simulator.adc.faults import CHANNEL_KINDS

TARGET_LOG = "target.log"


@dataclass(frozen=True)
class Status:
    """How far a run is."""

    step: str
    done_s: float = 0
    total_s: float | None = None
    vehicles: int = 0
    """Those that the target has reported."""
    lost_samples: int = 0


@as_input_errors()
def hil(
    scenario: ScenarioSource | None = None,
    *,
    bench: BenchSource,
    seed: int = 0,
    duration: str | float | None = None,
    adc: str | None = None,
    overrides: Overrides = (),
    model: ModelSource = None,
    replay: PathLike | Iterable[PathLike] = (),
    truth: PathLike | None = None,
    stations: Names = None,
    positions: Positions = None,
    rate_hz: float | None = None,
    utc_offset_h: float = 0,
    day_first: bool | None = None,
    wait: str | float = 0,
    out: PathLike | None = None,
    force: bool = False,
    progress: Callable[[Status], None] | None = None,
) -> Run:
    """Play a scenario, or the files in `replay`, to a bench; score, judge and write the run.

    A bench that breaks before the first sample raises `BenchError`. One that breaks later gives
    a run with the verdict `bench_error` and the results so far. Ctrl-C keeps those too.
    """
    began_s, wait_s, setup = time.monotonic(), parse_duration(wait), load_bench(bench)
    paths = as_paths(replay)
    if paths and scenario is not None:
        raise InputError("Give a scenario or --replay, not both.")
    if not paths and any(each is not None for each in (truth, stations, positions, rate_hz)):
        raise InputError("--truth, --stations, --positions and --rate go with --replay.")
    if adc and setup.adc.chip not in (None, adc.lower()):
        raise InputError(f"--adc is {adc}, but bench {setup.name} has an {setup.adc.chip}.")
    options: dict[str, Any] = {"bench": setup.name, "duration": duration, "adc": adc}
    if paths:
        reading: dict[str, Any] = {"utc_offset_h": utc_offset_h, "day_first": day_first}
        source = open_source(
            paths, stations=stations, positions=positions, rate_hz=rate_hz, **reading
        )
        chosen = _fitted(_for_replay(source, duration, adc, overrides), setup)
        labels = truth and read_truth(Path(truth), source.recording, Calendar(**reading))
        events, notes = (labels.events, labels.notes) if labels else (source.own_truth(), [])
        if events is None and chosen.gates != GateSettings():
            raise InputError("Gates need labels to judge by. Give them with --truth.")
        stimulus = replayed(paths[0].absolute().name, chosen, source, events, notes)
        inputs, names = [*source.recording.files, *([Path(truth)] if truth else [])], []
        options |= {
            "replay": list(map(str, paths)),
            "truth": truth,
            "stations": stations and ",".join(source.recording.stations),
            "positions": ",".join(f"{m:.12g}" for m in source.positions_m.values()),
            "rate": rate_hz,
            "utc-offset": utc_offset_h or None,
            "day-first" if day_first else "month-first": None if day_first is None else True,
        }
    else:
        named = DEFAULT if scenario is None else scenario
        chosen = load_scenario(named, duration=duration, adc=adc, overrides=overrides)
        names = [scenario_name(named)]
        stimulus = simulated(Path(names[0]).name, _fitted(chosen, setup), seed)
        background = chosen.background
        inputs = [background.file, *background.file.glob("*")] if background else []
        options["seed"] = seed
    command = command_line("hil", names, options | {"model": model}, overrides)
    with claim(out, force=force, title=stimulus.title) as folder:
        folder.refuse_to_lose((*RESULTS, SIGNALS, STATIONS, TRUTH, TRAFFIC, TARGET_LOG), inputs)
        job = _Job(setup, stimulus, folder, model, seed, progress or (lambda status: None))
        return job.run(command, wait_s, began_s)


def _for_replay(
    source: Source, duration: str | float | None, adc: str | None, overrides: Overrides
) -> Scenario:
    changes = parse_overrides(overrides)
    for key in changes:
        if key.partition(".")[0] not in ("gates", "adc", "faults"):
            raise InputError(f"With --replay, --set takes gates, adc and faults, not '{key}'.")
    length_s = source.recording.duration_s
    changes["stations.positions_m"] = list(source.positions_m.values())
    duration = length_s if duration is None else min(parse_duration(duration), length_s)
    return load_scenario(Scenario(), duration=duration, adc=adc, overrides=changes)


def _fitted(scenario: Scenario, bench: Bench) -> Scenario:
    """The scenario with the bench's ADC, or a refusal of what the bench cannot do."""
    stations = len(scenario.stations.positions_m)
    if bench.mode == "analog" and not bench.sound:
        raise InputError(f"Bench {bench.name} has no [sound] card, so it can only record.")
    for number, fault in enumerate(scenario.faults, 1):
        if (station := max(fault.station or 0, fault.other_station or 0)) > stations:
            raise InputError(f"Fault {number} names station {station}, but there are {stations}.")
        playable = fault.kind in CHANNEL_KINDS and (fault.kind != "clipping" or fault.limit_mv)
        if bench.mode == "analog" and not playable:
            raise InputError(
                f"Fault {number} ({fault.kind}) cannot be played into a real ADC. An analog bench "
                "takes dead, reversed, swapped, and clipping with a limit_mv."
            )
    return scenario.model_copy(update={"adc": adc_of(bench, scenario.adc, stations)})


class _Job:
    def __init__(
        self,
        bench: Bench,
        stimulus: Stimulus,
        folder: RunFolder,
        model: ModelSource,
        seed: int,
        progress: Callable[[Status], None],
    ) -> None:
        self._bench, self._stimulus, self._folder = bench, stimulus, folder
        self._seed, self._progress = seed, progress
        self._model, self._model_info = open_model(model)
        ours = not (bench.target.ssh or bench.target.command or bench.target.serial)
        self._sent_model = Path(model or DEFAULT_MODEL).read_bytes() if model or ours else None
        self._errors: list[str] = []
        self._interrupted = False

    def run(self, command: str, wait_s: float, began_s: float) -> Run:
        stimulus, scenario = self._stimulus, self._stimulus.scenario
        positions_m, recording = scenario.stations.positions_m, stimulus.recording
        made_up = FIRST_MIDNIGHT + timedelta(seconds=round(scenario.traffic.start_hour * 3600))
        with RunWriter(
            self._folder,
            dict(zip(station_codes(len(positions_m)), positions_m, strict=True)),
            start_utc=(recording and recording.start_utc) or made_up,
            stop_s=scenario.duration_s,
        ) as writer:
            self._progress(Status("Connecting"))
            with (
                connect(self._bench, "rig hil", wait_s) as link,
                Session(self._bench, link, positions_m) as session,
            ):
                self._progress(Status("Preparing the signal"))
                trial = Trial(session, stimulus, self._folder.staging)
                self._progress(Status("Calibrating" if self._bench.sound else "Starting"))
                trial.begin(self._sent_model)
                geophone = (self._bench if recording else scenario).geophone.element()
                writer.keep_signals(geophone, session.started.counts_per_volt)
                self._play(session, trial, writer)
            log = "".join(f"{line}\n" for line in link.log)
            (self._folder.staging / TARGET_LOG).write_text(log, encoding="utf-8")
            events, detections = trial.events(), trial.detections()
            writer.add_detections(detections)
            passes = pair_up(events, detections, Span(0, scenario.duration_s))
            setup = self._setup(session, trial, passes, command, began_s)
            run = writer.finish(setup, events, scenario.gates, recording=recording)
        if self._interrupted:
            raise KeyboardInterrupt(f"The results so far are in {run.folder}.")
        return run

    def _play(self, session: Session, trial: Trial, writer: RunWriter) -> None:
        total_s, lost = self._stimulus.scenario.duration_s, 0
        try:
            for samples in trial.samples():
                writer.add_samples(samples)
                lost += int((~samples.valid.any(axis=0)).sum())
                vehicles = len(session.arrivals)
                self._progress(Status("Running", writer.reached_s, total_s, vehicles, lost))
        except (StageError, KeyboardInterrupt) as error:
            if not writer.reached_s:
                raise
            self._interrupted = isinstance(error, KeyboardInterrupt)
            self._errors.append("The run was interrupted." if self._interrupted else str(error))

    def _setup(
        self, session: Session, trial: Trial, passes: list[Pass], command: str, began_s: float
    ) -> Setup:
        stimulus, started = self._stimulus, session.started
        notes, virtual = [*stimulus.notes, *trial.notes], None
        notes += [event.message for event in session.events if event.kind == "clock"][:5]
        if trouble := session.health.trouble():
            notes.append(trouble)
            if self._too_slow(passes):
                self._errors.append(f"The latency gate was missed on a slowed target. {trouble}")
        model = self._same_model(session)
        if not model:
            notes.append("The target has a model of its own, so no virtual run was compared.")
        elif not self._errors:
            self._progress(Status("Comparing with the virtual run"))
            try:
                found = twin.virtual_detections(stimulus.scenario, trial.volts, model, self._seed)
                virtual = twin.compare(passes, found, trial.stretch)
                notes.append(twin.sentence(virtual))
            except KeyboardInterrupt:
                self._interrupted = True
        own = ModelInfo(file="the target's", sha256=started.model_sha256, runtime="", provenance={})
        accounts = zip(station_codes(len(trial.volts)), session.counted.accounts, strict=False)
        return Setup(
            mode=self._bench.mode,
            target=session.target(),
            bench=BenchInfo(name=self._bench.name, virtual=virtual, **trial.record()),
            title=stimulus.title,
            command=command,
            **stimulus.described,
            model=(self._model_info if model else own).model_copy(
                update={"runtime": started.runtime}
            ),
            adc=started.model_dump(include={"chip", "gain", "counts_per_volt", "noise_uv"})
            | {"measured_rate_sps": session.counted.measured_rate_sps},
            accounting={code: {str(k): n for k, n in counts.items()} for code, counts in accounts},
            faults=list(trial.faults()),
            notes=notes,
            bench_errors=self._errors,
            timing_s={"wall": round(time.monotonic() - began_s, 3)},
        )

    def _same_model(self, session: Session) -> Model | None:
        return self._model if session.started.model_sha256 == self._model.sha256 else None

    def _too_slow(self, passes: list[Pass]) -> bool:
        gates = judge(self._stimulus.scenario.gates, measure(passes, 1, tracks=False), passes)
        return any(
            gate.name == "latency"
            and gate.outcome != "pass"
            and (gate.value is not None and gate.value < gate.limit)
            for gate in gates
        )
