"""The reader's decisions, taken from a survey that the workers made."""

from dataclasses import replace

from hscore_fast.data.channels import choose_channels, choose_counters
from hscore_fast.data.choices import Choices
from hscore_fast.data.clock import SECOND
from hscore_fast.data.decisions import Reading, _timing
from hscore_fast.data.intake import Intake
from hscore_fast.data.keys import find_id, id_hints
from hscore_fast.data.layout import is_off
from hscore_fast.data.names import flag
from hscore_fast.data.options import ReadOptions
from hscore_fast.data.survey import Survey
from hscore_fast.errors import InputError
from hscore_fast.fleet.intake import TakeIn
from hscore_fast.fleet.ordering import in_order
from hscore_fast.fleet.survey import PartSurvey
from hscore_fast.fleet.tasks import Task, merged, task


def decide_on_workers(
    take_in: TakeIn, options: ReadOptions, totals_by_name: bool
) -> tuple[Reading, list[Task]]:
    """What ``data.decisions.decide`` would give for the same rows, and the tasks that yield them in order."""
    intake, survey, parts = _surveyed(take_in, options)
    found = ""
    if options.id is None and intake.layout.id is None and intake.clock is not None:
        if name := find_id(intake, survey):
            found = f", since timestamps repeat across them (as with {flag('--id', name)})"
            intake, survey, parts = _surveyed(take_in, replace(options, id=name))
        elif survey.file_changes > max(2 * intake.files, survey.steps / 10):
            found = ", since they overlap in time"
            intake, survey, parts = _surveyed(take_in, options, "file")
        elif intake.restarts:
            raise InputError(
                f"In {intake.label}, the clock starts again, which workers cannot follow. Name the column that "
                "tells the runs apart with --id, or pass --id none if the rows are only out of order."
            )
    return _reading(intake, survey, options, found, totals_by_name), parts


def _surveyed(
    take_in: TakeIn, options: ReadOptions, split: str | None = None
) -> tuple[Intake, Survey, list[Task]]:
    intake, parts = in_order(take_in(options, split))
    survey = merged([task(PartSurvey, part, number == 0) for number, part in enumerate(parts)])
    return intake, survey.compute(), parts


def _reading(
    intake: Intake, survey: Survey, options: ReadOptions, found: str, totals_by_name: bool
) -> Reading:
    clock, layout, fresh = intake.clock, intake.layout, Choices()
    positions, set_aside = choose_channels(intake, survey, fresh)
    counters, said = choose_counters(intake, survey, fresh, positions, by_name=totals_by_name)
    period, rules, timing = _timing(intake, survey, fresh)
    if key_name := layout.id or intake.split:
        by = repr(key_name) if layout.id else key_name
        timing.append(f"{len(intake.spool.keys):,} series, one for each {by}{found}.")
    elif options.id is None:
        said += id_hints(intake, survey)

    channels = tuple(intake.columns[position] for position in positions)
    choices = Choices(
        channels,
        len(channels),
        layout.id,
        missing=intake.missing,
        counters=tuple(channels[position] for position in counters),
        columns=tuple(layout.names),
        named=intake.named,
        sheet=intake.sheet,
        decimal=options.decimal,
        encoding=options.encoding,
    )
    if clock is None:
        choices = replace(
            choices, time_columns=() if is_off(options.time) else None, max_gap_rows=rules.max_gap
        )
    else:
        choices = replace(
            choices,
            time=clock.columns[0] if len(clock.columns) == 1 else None,
            time_columns=clock.columns,
            time_unit=clock.unit if clock.style in ("epoch", "elapsed") else None,
            period=period if rules.period else None,
            max_gap=rules.max_gap / SECOND if period else None,
            date_order=clock.order,
        )
    rules, notes = replace(rules, counters=tuple(counters)), [*intake.notes, *timing, *set_aside, *said]
    return Reading(intake.spool, positions, channels, key_name, clock, period, rules, choices, notes)
