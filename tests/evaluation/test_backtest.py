import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hscore_fast as hf


def test_the_split_and_the_scores_follow_the_definition(rng):
    series = rng.standard_normal((310, 2)).cumsum(axis=0)
    forecaster = hf.Forecaster(window=10, units=16)
    result = hf.evaluate(series, forecaster, train_share=0.3)
    truth, variance = series[100:], series[100:].var(axis=0)
    assert result.n_train == 90
    assert_array_equal(result.truth[:, 0], truth)
    expected = {
        "last_value": series[99:-1],
        "mean": series[:100].mean(axis=0),
        "model": forecaster.fit(series[:100]).forecast([series[:row] for row in range(100, 310)])[:, 0],
    }
    for name, forecast in expected.items():
        assert_allclose(
            result.nmse_by_target[name], np.square(forecast - truth).mean(axis=0) / variance, 1e-6
        )


def test_no_test_row_reaches_the_fit(rng):
    series = rng.standard_normal((310, 2))
    changed = np.concatenate([series[:101], 1000 + 50 * series[101:]])
    first, second = (
        hf.evaluate(rows, hf.Forecaster(10, units=16), train_share=0.3) for rows in (series, changed)
    )
    assert_array_equal(first.forecast[:2], second.forecast[:2])
    assert_array_equal(first.upper[:2], second.upper[:2])


def test_it_says_plainly_when_a_baseline_wins(rng):
    noise_then_walk = np.concatenate([rng.standard_normal(300), rng.standard_normal(300).cumsum()])
    result = hf.evaluate(noise_then_walk, train_share=0.4)
    assert result.unbeaten == ("last_value",)
    assert "does NOT beat the last value" in result.verdict


def test_the_ridge_baseline_solves_a_linear_problem(rng):
    series = rng.standard_normal((600, 2))
    series[2:, 1] = series[:-2, 0]
    assert hf.evaluate(series, hf.Forecaster(4, units=16)).nmse_by_target["ridge"][1] < 1e-3


@pytest.mark.parametrize("share", [0, 1, 60, 0.001])
def test_a_share_that_leaves_nothing_is_refused(rng, share):
    with pytest.raises(hf.InputError, match="share"):
        hf.evaluate(rng.standard_normal((100, 2)), train_share=share)


def test_on_real_video_kpis_the_default_beats_the_baselines_from_five_percent(data_folder):
    columns = json.loads((data_folder / "suite.json").read_text())["oran_video"]["columns"]
    result = hf.evaluate(pd.read_csv(data_folder / "oran_video.csv")[columns], train_share=0.05)
    assert result.nmse["model"] < 0.87 * min(result.nmse["ridge"], result.nmse["last_value"])
