"""The flags and the table that the forecasting commands share."""

from typing import TYPE_CHECKING, Annotated

import typer

from hscore_fast.cli.output import print_table, say

if TYPE_CHECKING:
    from hscore_fast.evaluation.comparison import Comparison

_PANEL = "The model"
_MOST_ROWS = 40

Target = Annotated[
    list[str] | None,
    typer.Option(
        "--target",
        metavar="NAMES",
        help="The channels to forecast, comma-separated or repeated. Default: all.",
        rich_help_panel=_PANEL,
    ),
]
Window = Annotated[
    int, typer.Option("--window", help="Rows that a forecast looks at.", rich_help_panel=_PANEL)
]
Horizon = Annotated[int, typer.Option("--horizon", help="Rows to forecast.", rich_help_panel=_PANEL)]
Features = Annotated[int, typer.Option("--n-features", help="Features to learn.", rich_help_panel=_PANEL)]
Basis = Annotated[str, typer.Option("--basis", help="auto, time, fft or random.", rich_help_panel=_PANEL)]
Solver = Annotated[
    str,
    typer.Option(
        "--solver", help="closed_form, gradient, or paper for the bare recipe.", rich_help_panel=_PANEL
    ),
]
Seed = Annotated[int, typer.Option("--seed", help="Fixes every random draw.", rich_help_panel=_PANEL)]
Level = Annotated[float, typer.Option("--level", help="The share of outcomes that an interval should hold.")]


def print_comparison(comparison: "Comparison") -> None:
    scores = comparison.nmse_by_target
    rows = [
        [name, *(float(column[target]) for column in scores.values())]
        for target, name in enumerate(comparison.targets)
    ]
    rows = [row if row[1] == row[1] else [row[0], "constant", "", "", ""] for row in rows]
    if len(rows) > _MOST_ROWS:
        rows[_MOST_ROWS:] = [[f"{len(rows) - _MOST_ROWS} more: see --json", "", "", "", ""]]
    if len(rows) > 1:
        rows.append(["mean over targets", *comparison.nmse.values()])
    print_table(["NMSE", "model", "training mean", "last value", "ridge"], rows)
    say()
    say(comparison.verdict)
