import os
import pickle
import platform

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

from hscore_fast import InputError, Reservoir
from hscore_fast.kernels import reservoir as reservoir_module
from hscore_fast.kernels.isa import supported_isas

DTYPES = [np.float32, np.float64]
ACTIVATIONS = {"relu": lambda x: np.maximum(x, 0), "tanh": np.tanh}


def oracle(reservoir, sequences):
    state, states = np.zeros((len(sequences), reservoir.units)), []
    for inputs in sequences.astype(np.float64).transpose(1, 0, 2):
        drive = inputs @ reservoir.input_weights.T + state @ reservoir.recurrent_weights.T + reservoir.bias
        state = state + reservoir.leak_rate * (ACTIVATIONS[reservoir.activation](drive) - state)
        states.append(state)
    return np.stack(states, axis=1)


@given(
    st.tuples(st.integers(1, 150), st.integers(1, 20), st.integers(1, 30)),
    st.integers(1, 70),
    st.sampled_from(DTYPES),
    st.sampled_from(list(ACTIVATIONS)),
    st.sampled_from([1.0, 0.3]),
)
def test_states_follow_the_equation(shape, units, dtype, activation, leak_rate):
    reservoir = Reservoir(shape[2], units, activation=activation, leak_rate=leak_rate, random_state=units)
    sequences = np.random.default_rng(shape).standard_normal(shape, dtype)
    states, expected = reservoir.run(sequences, "all"), oracle(reservoir, sequences)
    assert states.dtype == dtype
    assert_allclose(states, expected, rtol=0, atol=50 * np.finfo(dtype).eps * np.abs(expected).max())
    assert_array_equal(reservoir.run(sequences), states[:, -1])


@pytest.mark.parametrize("fed", [0, 1, 4, 5, 17, 22])
def test_an_input_that_reaches_only_the_first_units(fed, rng):
    drawn = Reservoir(3, 22, density=0.3, random_state=0)
    input_weights = drawn.input_weights * (np.arange(22) < fed)[:, None]
    reservoir = Reservoir.from_weights(input_weights, drawn.recurrent_weights, drawn.bias, activation="tanh")
    sequences = rng.standard_normal((70, 6, 3))
    assert_allclose(reservoir.run(sequences, "all"), oracle(reservoir, sequences), atol=1e-13)
    sequences[40, 2, 1] = np.nan
    with pytest.raises(InputError, match="NaN"):
        reservoir.run(sequences)


NARROWER_PROCESSORS = [("generic", "")]
if platform.machine() == "x86_64" and "avx512" in supported_isas():
    NARROWER_PROCESSORS.append(("haswell", "+avx,+avx2,+fma"))


@pytest.mark.parametrize(("name", "features"), NARROWER_PROCESSORS)
def test_narrower_processors_agree_and_need_no_cache_folder(name, features, python, tmp_path, rng):
    cases = [
        (
            Reservoir(inputs, units, random_state=0, **options),
            rng.standard_normal((53, 6, inputs), np.float32),
        )
        for inputs, units, options in [(13, 30, {}), (1, 3, {"activation": "tanh", "leak_rate": 0.5})]
    ]
    (tmp_path / "cases").write_bytes(pickle.dumps(cases))
    program = """
import pickle, numpy as np
from hscore_fast.kernels.reservoir_loop import compiled_loop
np.savez("states", *[reservoir.run(x, "all") for reservoir, x in pickle.load(open("cases", "rb"))])
print(compiled_loop(np.dtype("float32")).stats.cache_path)
"""
    # Numba may look only in this folder, which cannot be made because its parent is a file.
    nowhere = {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": str(tmp_path / "cases" / "cache"),
    }
    printed = python(
        program, env=os.environ | nowhere | {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
    )
    assert printed.strip() == "None"
    with np.load(tmp_path / "states.npz") as found:
        for states, case in zip(found.values(), cases, strict=True):
            assert_allclose(states, oracle(*case), atol=1e-5)


def test_a_second_process_compiles_nothing_and_numba_loads_late(python):
    Reservoir(2, 4).run(np.ones((1, 1, 2)))
    program = """
import sys, numpy as np, hscore_fast as hf
reservoir = hf.Reservoir(2, 4)
assert not {"numba", "scipy"} & set(sys.modules)
reservoir.run(np.ones((1, 1, 2)))
from hscore_fast.kernels.reservoir_loop import compiled_loop
stats = compiled_loop(np.dtype("float64")).stats
print(len(stats.cache_hits), len(stats.cache_misses))
"""
    assert python(program).split() == ["1", "0"]


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_it_agrees_with_reservoirpy(activation, rng):
    nodes = pytest.importorskip("reservoirpy.nodes")
    ours = Reservoir(5, 40, leak_rate=0.6, activation=activation, random_state=0)
    weights = {"W": ours.recurrent_weights, "Win": ours.input_weights, "bias": ours.bias}
    sequence = rng.standard_normal((30, 5))
    theirs = nodes.Reservoir(**weights, lr=0.6, activation=activation).run(sequence)
    assert_allclose(ours.run(sequence[None], "all")[0], theirs, atol=1e-13)


@pytest.mark.parametrize("dtype", DTYPES)
def test_tanh_is_accurate_from_tiny_to_saturated(dtype):
    magnitudes = np.geomspace(1e-30, 1e30, 20_000)
    values = np.concatenate([magnitudes, -magnitudes, np.linspace(-21, 21, 20_001)]).astype(dtype)
    found = Reservoir.from_weights([[1]], [[0]], [0], activation="tanh").run(values[:, None, None])
    assert_allclose(found[:, 0], np.tanh(values.astype(np.float64)), rtol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("options", [{}, {"activation": "tanh", "leak_rate": 0.4}])
@pytest.mark.parametrize("states", ["last", "all"])
def test_batch_blocks_and_threads_change_no_bit(dtype, options, states, rng, monkeypatch):
    reservoir, sequences = (
        Reservoir(9, 37, random_state=0, **options),
        rng.standard_normal((450, 11, 9), dtype),
    )
    expected = reservoir.run(sequences, states)
    for start, size in (0, 1), (5, 7), (100, 17), (3, 63), (385, 65):
        assert_array_equal(reservoir.run(sequences[start:][:size], states), expected[start:][:size])
    monkeypatch.setattr(reservoir_module, "_BLOCK_WORK", 400_000)
    assert_array_equal(reservoir.run(sequences, states, threads=3), expected)


def test_layout_does_not_matter(rng):
    reservoir, block = Reservoir(10, 20, random_state=0), rng.standard_normal((40, 12, 20))
    block.flags.writeable = False
    misaligned = np.frombuffer(b"x" + block.tobytes(), offset=1).reshape(80, 12, 10)
    sliding = sliding_window_view(block[:, 0, :10], 7, axis=0).transpose(0, 2, 1)
    for view in (
        block[::-2, ::-3, 5:15],
        block[..., ::2],
        np.asfortranarray(block[..., :10]),
        misaligned,
        sliding,
    ):
        assert_array_equal(reservoir.run(view, "all"), reservoir.run(view.copy(), "all"))
    assert reservoir.run(sliding[:0], "all").shape == (0, 7, 20)


@pytest.mark.parametrize(("units", "density"), [(1, 0.1), (5, 1e-6), (128, 0.1), (60, 1.0), (800, 0.005)])
def test_the_spectral_radius_and_density_are_exact(units, density):
    weights = Reservoir(2, units, density=density, spectral_radius=0.7, random_state=1).recurrent_weights
    assert_allclose(np.abs(np.linalg.eigvals(weights)).max(), 0.7, rtol=1e-9)
    assert (np.count_nonzero(weights, axis=1) == max(round(units * density), 1)).all()


def test_one_seed_fixes_each_matrix_on_its_own():
    first, wider = Reservoir(3, random_state=4), Reservoir(400, input_scale=2, random_state=4)
    assert_array_equal(first.input_weights, Reservoir(3, random_state=4).input_weights)
    assert_array_equal(first.recurrent_weights, wider.recurrent_weights)
    assert not np.array_equal(first.bias, Reservoir(3, random_state=5).bias)
    assert_allclose(wider.input_weights.var(), 4 / 400, rtol=0.05)


def test_given_weights_of_any_pattern_are_copied_and_survive_pickling(rng):
    recurrent = 0.2 * rng.standard_normal((11, 11)) * (rng.random((11, 11)) < np.linspace(0, 1, 11)[:, None])
    reservoir = Reservoir.from_weights(rng.random((11, 2)), recurrent, rng.random(11), 0.5, "tanh")
    sequences = rng.standard_normal((3, 8, 2))
    expected = oracle(reservoir, sequences)
    recurrent[:] = 0
    assert_allclose(pickle.loads(pickle.dumps(reservoir)).run(sequences, "all"), expected, atol=1e-14)
    with pytest.raises(ValueError, match="read-only"):
        reservoir.bias[0] = 1


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("steps", [40, 3000])
def test_growing_states_name_the_setting_to_change(dtype, steps, rng):
    with pytest.raises(InputError, match="blew up.*spectral_radius"):
        Reservoir(3, spectral_radius=5, random_state=0).run(rng.standard_normal((2, steps, 3), dtype))


def test_large_inputs_are_no_blow_up_until_they_overflow(rng):
    reservoir, sequences = Reservoir(3, random_state=0), rng.standard_normal((2, 2000, 3), np.float32)
    assert np.isfinite(reservoir.run(sequences * 1e20)).all()
    with pytest.raises(InputError, match="overflow float32.*input_scale"):
        reservoir.run(sequences * 5e37)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_no_activation_hides_an_input_that_is_not_finite(activation, value):
    sequences = np.ones((100, 5, 1))
    sequences[70, 2] = value
    with pytest.raises(InputError, match=r"(NaN|infinity) at position \[70, 2, 0\]"):
        Reservoir.from_weights([[1]], [[0]], [0], activation=activation).run(sequences)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: Reservoir(2, 10**6), "units.*above the limit"),
        (lambda: Reservoir(10**9), "n_inputs.*above the limit"),
        (lambda: Reservoir(2, density=0), "density must be above 0"),
        (lambda: Reservoir(2, spectral_radius=np.nan), "spectral_radius"),
        (lambda: Reservoir(2, leak_rate=1.1), "leak_rate.*at most 1"),
        (lambda: Reservoir(2, input_scale="1"), "must be a number"),
        (lambda: Reservoir(2, activation="elu"), "'relu' or 'tanh'"),
        (lambda: Reservoir(2, random_state=-1), "random_state"),
        (lambda: Reservoir(2, 4).run(np.ones((5, 2))), r"\(batch, steps, 2\)"),
        (lambda: Reservoir(2, 4).run(np.ones((5, 4, 3))), r"\(batch, steps, 2\)"),
        (lambda: Reservoir(2, 4).run(np.ones((5, 0, 2))), "at least one step"),
        (lambda: Reservoir(2, 4).run(np.ones((5, 4, 2)), "first"), "'last' or 'all'"),
        (lambda: Reservoir.from_weights([1], [[1]], [1]), "input_weights must have the shape"),
        (lambda: Reservoir.from_weights([[1]], [[1, 2]], [1]), "recurrent_weights must have the shape"),
        (lambda: Reservoir.from_weights([[1]], [[1]], [np.nan]), "bias has NaN"),
        (lambda: Reservoir.from_weights([[1e300]], [[1]], [1]), "range of float32"),
    ],
)
def test_mistakes_are_explained(action, message):
    with pytest.raises(InputError, match=message):
        action()
