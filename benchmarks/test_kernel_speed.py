"""Each kernel beside plain numpy, scipy and torch: ``pytest benchmarks``. Outputs are compared first."""

from functools import partial

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

from benchmarks import kernels

CASES = {
    "windowed_rfft": kernels.fft_case,
    "CrossCovariance": kernels.covariance_case,
    "WindowCovariance": kernels.window_covariance_case,
    "Reservoir": kernels.reservoir_case,
}


@pytest.fixture(scope="module", params=CASES)
def case(request: pytest.FixtureRequest) -> kernels.Case:
    return CASES[request.param]()


@pytest.mark.parametrize("library", ["hscore_fast", "numpy", "scipy", "torch"])
def test_kernel(benchmark: BenchmarkFixture, case: kernels.Case, library: str) -> None:
    benchmark.group = case.work.replace("`", "")
    peers = [name for name in case.peers if library in name]
    call = partial(case.ours, threads=1) if library == "hscore_fast" else case.peers[peers[0]]
    with kernels.one_thread():
        case.compare_outputs(peers)
        benchmark.pedantic(call, rounds=5)
