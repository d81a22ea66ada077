"""``hscore fit``."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hscore_fast.cli import forecasting
from hscore_fast.cli.output import JsonFlag, note, print_json, progress_bar, say
from hscore_fast.cli.reading import Files, ReadOptions, print_notes, reads_files, split_names
from hscore_fast.files import check_output

if TYPE_CHECKING:
    from hscore_fast.estimators.fitting import Fit


@reads_files
def fit(
    files: Files,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The model file to write.", show_default=False)
    ],
    *,
    target: forecasting.Target = None,
    window: forecasting.Window = 28,
    horizon: forecasting.Horizon = 1,
    n_features: forecasting.Features = 8,
    basis: forecasting.Basis = "auto",
    solver: forecasting.Solver = "closed_form",
    seed: forecasting.Seed = 0,
    as_json: JsonFlag = False,
    options: ReadOptions,
) -> None:
    """Fit a forecaster, save it, and say whether it beats the baselines."""
    from hscore_fast.data.chunks import open_recording
    from hscore_fast.estimators.fitting import fit_chunks
    from hscore_fast.estimators.settings import Settings

    check_output(output, files)
    settings = Settings(window, horizon, n_features, basis, seed, solver=solver, nested=solver != "paper")
    recording = open_recording(files, options)
    settings = replace(settings, targets=split_names(target, recording.channels) or None)
    print_notes(recording.notes)
    with progress_bar("Fitting") as report:
        result = fit_chunks(recording.chunks(), recording.channels, settings, report)
    result = result._replace(model=replace(result.model, _reading=recording.choices))
    result.model.save(output)
    report_fit(result, output, recording.notes, as_json)


def report_fit(result: "Fit", output: Path, notes: list[str], as_json: bool) -> None:
    from hscore_fast.evaluation.comparison import compare_on_blocks
    from hscore_fast.kernels.isa import active_isa

    model = result.model
    comparison = compare_on_blocks(model, result.validation)
    print_notes(model.notes)
    if as_json:
        print_json(
            {
                "model": str(output),
                "columns": model.columns,
                "targets": model.targets,
                "windows": result.n_windows,
                "window": model.window,
                "horizon": model.horizon,
                "basis": model.basis,
                "kernels": active_isa(),
                "validation": None if comparison is None else comparison._document(),
                "notes": [*notes, *model.notes],
            }
        )
        return
    say(
        f"Fitted on {result.n_windows:,} windows of {model.window} rows and {model.n_channels} channels, in the "
        f"{model.basis} basis, on {active_isa()} kernels."
    )
    if comparison is None:
        note(
            "Nothing was held out, so there is no verdict and no interval. `hscore evaluate` runs a backtest."
        )
    else:
        say(
            "Errors on the validation blocks, which also chose the settings (`hscore evaluate` is a clean test):\n"
        )
        forecasting.print_comparison(comparison)
    say(f"Saved {output}.")
