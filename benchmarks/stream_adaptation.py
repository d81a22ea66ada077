"""``python -m benchmarks.stream_adaptation``: what adapting online does to the error, on the accuracy suite."""

import numpy as np

import hscore_fast as hf
from benchmarks.suite import load_suite
from benchmarks.timing import markdown_table
from hscore_fast.evaluation.scoring import training_rows

WINDOW, TRAINING_SHARE = 28, 0.05


def main() -> None:
    rows, ratios = [], []
    for name, series in load_suite().items():
        known = training_rows(len(series), WINDOW, TRAINING_SHARE)
        model = hf.Forecaster(WINDOW, progress=False).fit(series[:known]).model_
        inputs, actual = series[known - WINDOW : -1], series[known:]
        varies = actual.var(axis=0) > 0
        scores = []
        for adapt in (False, True):
            forecasts = model.stream(adapt=adapt).push_many(inputs, [None] * len(inputs))[WINDOW - 1 :, 0]
            scores.append(
                np.mean(((forecasts - actual) ** 2).mean(axis=0)[varies] / actual.var(axis=0)[varies])
            )
        ratios.append(scores[1] / scores[0])
        rows.append([name, *(f"{score:.3f}" for score in scores), f"{ratios[-1]:.3f}"])
    rows.append(["geometric mean", "", "", f"{np.exp(np.mean(np.log(ratios))):.3f}"])
    print(markdown_table(["Series", "Frozen", "Adapting", "Ratio"], rows))


if __name__ == "__main__":
    main()
