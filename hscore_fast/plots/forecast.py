"""Forecast against truth."""

import numpy as np
from matplotlib.figure import Figure

from hscore_fast.evaluation.backtest import Backtest
from hscore_fast.plots.figure import BLUE, literal, new_figure

_MOST_PANELS = 4
_CASES = 120


def plot_backtest(result: Backtest, title: str) -> Figure:
    """One step ahead, over the last test cases, for the first targets that vary there."""
    shown = slice(-_CASES, None)
    truth = result.truth[shown, 0]
    panels = np.argsort(np.ptp(truth, axis=0) == 0, kind="stable")[:_MOST_PANELS]
    cases = np.arange(len(result.truth))[shown]
    figure = new_figure(9, 1.1 + 1.65 * len(panels))
    axes = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    for axis, target in zip(axes, panels, strict=True):
        axis.plot(cases, truth[:, target], color="black", linewidth=1, label="truth")
        axis.plot(cases, result.forecast[shown, 0, target], color=BLUE, label="forecast, one step ahead")
        if result.lower is not None and result.upper is not None:
            ends = result.lower[shown, 0, target], result.upper[shown, 0, target]
            axis.fill_between(
                cases, *ends, color=BLUE, alpha=0.2, linewidth=0, label=f"{100 * result.level:g}% interval"
            )
        ours, last = (result.nmse_by_target[name][target] for name in ("model", "last_value"))
        axis.set_title(literal(result.targets[target]), loc="left", fontsize=10, fontweight="bold")
        axis.set_title(f"NMSE {ours:.3g}, last value {last:.3g}", loc="right", fontsize=9)
        axis.spines[["top", "right"]].set_visible(False)
        axis.margins(x=0)
    axes[-1].set_xlabel("test case")
    figure.suptitle(literal(title))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    return figure
