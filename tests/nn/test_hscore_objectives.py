import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import hscore_fast as hf


def by_pairs(f, g, unbiased):
    """Agreement of true pairs, less that of mismatched ones and half its square."""
    agreement = f @ g.T
    others = agreement[~np.eye(len(f), dtype=bool)] if unbiased else agreement
    return np.diag(agreement).mean() - others.mean() - (others**2).mean() / 2


def test_hscore_of_a_case_worked_out_on_paper():
    f = torch.tensor([[1.0, 0.0], [3.0, 1.0]])
    g = torch.tensor([[2.0, 1.0], [0.0, 1.0]])
    # E[f.g] = 1.5, E[f].E[g] = 2.5, and the moments [[5, 1.5], [1.5, .5]] and [[2, 1], [1, 1]] give 13.5.
    assert hf.nn.hscore(f, g).item() == pytest.approx(1.5 - 2.5 - 13.5 / 2)


@given(rows=st.integers(2, 20), features=st.integers(1, 6), unbiased=st.booleans())
def test_scores_agree_with_sums_over_pairs_and_prefixes(rows, features, unbiased):
    f, g = np.random.default_rng(rows).normal(0.5, 1, (2, rows, features))
    prefixes = [by_pairs(f[:, :k], g[:, :k], unbiased) for k in range(1, features + 1)]
    f, g = torch.tensor(f), torch.tensor(g)
    assert hf.nn.hscore(f, g, unbiased=unbiased).item() == pytest.approx(prefixes[-1])
    assert hf.nn.nested_hscore(f, g, unbiased=unbiased).item() == pytest.approx(np.mean(prefixes))


def test_only_the_unbiased_score_averages_to_the_true_one():
    outcomes = torch.tensor([[1.0, 2.0], [-1.0, 0.5], [0.5, -1.0]], dtype=torch.float64)
    every_batch = [outcomes[list(rows)] for rows in np.ndindex(3, 3, 3)]
    truth = hf.nn.hscore(outcomes, outcomes.square()).item()
    biased, unbiased = (
        np.mean([hf.nn.hscore(batch, batch.square(), unbiased=choice) for batch in every_batch])
        for choice in (False, True)
    )
    assert unbiased == pytest.approx(truth)
    assert abs(biased - truth) > 0.5


def test_half_precision_does_not_overflow(rng):
    f = torch.tensor(rng.normal(0, 8, (512, 4)))
    with torch.autocast("cpu", dtype=torch.float16):
        score = hf.nn.hscore(f.half(), f.half())
    assert score.item() == pytest.approx(hf.nn.hscore(f, f).item(), rel=1e-3)


@pytest.mark.parametrize("shapes", [((5, 2), (5, 1)), ((5,), (5,)), ((1, 2), (1, 2)), ((5, 2), (4, 2))])
def test_mismatched_features_are_refused(shapes):
    with pytest.raises(hf.InputError, match="one shape"):
        hf.nn.hscore(*map(torch.ones, shapes))
