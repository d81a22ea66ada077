"""``hscore fit`` with a model for each id, and with flags for a cluster that cannot be had."""

import json
import sys

import pytest

import hscore_fast as hf
from hscore_fast.fleet.each import file_names

SMALL = ["--window", "8", "--basis", "time"]


@pytest.fixture
def table(cells, tmp_path):
    cells(200, 5, 120)[0].to_csv(tmp_path / "kpis.csv", index=False)
    return tmp_path / "kpis.csv"


@pytest.fixture
def no_dask(monkeypatch):
    for name in ("dask", "dask.dataframe", "distributed"):
        monkeypatch.setitem(sys.modules, name, None)


def test_each_saves_a_model_for_each_id_and_needs_no_dask(
    hscore, table, cells, tmp_path, no_dask, assert_same_model
):
    done = hscore("fit", table, "--each", "--id", "cell", *SMALL, "-o", tmp_path / "models")
    assert done.returncode == 0, done.stderr
    assert "No model for 1 id: 'cell1'" in done.stderr
    assert "of 2 models" in done.stdout
    assert {path.name for path in (tmp_path / "models").iterdir()} == {"cell0.npz", "cell2.npz"}
    series = cells(200, 5, 120)[1]["cell2"]
    expected = hf.Forecaster(8, basis="time").fit(series).model_
    assert_same_model(hf.load(tmp_path / "models" / "cell2.npz"), expected, series)


def test_an_id_is_never_a_path(hscore, cells, tmp_path):
    rows, _ = cells(40, 40)
    rows["cell"] = rows["cell"].map({"cell0": "../up", "cell1": "[red]a/b"})
    rows.to_csv(tmp_path / "kpis.csv", index=False)
    done = hscore(
        "fit", tmp_path / "kpis.csv", "--each", "--id", "cell", *SMALL, "-o", tmp_path / "out", "--json"
    )
    models = json.loads(done.stdout)["models"]
    assert set(models) == {"../up", "[red]a/b"}
    assert {entry["model"] for entry in models.values()} == set(map(str, (tmp_path / "out").iterdir()))


def test_no_two_ids_share_a_file_on_any_system():
    ids = [
        "7",
        "cell-7.a",
        "Cell",
        "cell",
        "",
        ".",
        "..",
        "a/b",
        "a\\b",
        "a_b",
        "NUL",
        "é",
        "x" * 300,
        "x" * 301,
    ]
    names = file_names(ids)
    assert (names["7"], names["cell-7.a"], names["a_b"]) == ("7.npz", "cell-7.a.npz", "a_b.npz")
    assert len({name.lower() for name in names.values()}) == len(ids)
    assert names["NUL"] != "NUL.npz"
    for name in names.values():
        assert name.isascii() and len(name) < 100 and name[0] != "." and not set(name) & set("/\\")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--workers", "2", "--scheduler", "x"], "only one of them"),
        (["--workers", "0"], "--workers"),
        (["--workers", "2", "--solver", "gradient"], "Only the closed-form"),
        (["--each", "--id", "none", "--time", "none"], "holds one series"),
        (["--each", "--window", "500"], "No id could be fitted"),
    ],
)
def test_a_mistake_writes_nothing(hscore, table, tmp_path, flags, message):
    done = hscore("fit", table, "-o", tmp_path / "out", *flags)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert not (tmp_path / "out").exists()


def test_no_input_is_overwritten(hscore, table, tmp_path):
    content = table.read_bytes()
    (tmp_path / "cell0.npz").symlink_to(table)
    for arguments, message in (
        ([tmp_path / "*.csv", "-o", table], "would overwrite"),
        ([table, "--each", "-o", table], "name a folder"),
        ([table, "--each", "-o", tmp_path], "would overwrite"),
        ([table, "-o", tmp_path], "is a folder"),
    ):
        done = hscore("fit", *arguments)
        assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert table.read_bytes() == content


def test_without_the_extra_the_message_names_it(hscore, table, tmp_path, no_dask):
    for command in (["diagnose"], ["fit", "-o", tmp_path / "model.npz"], ["study", "-o", tmp_path / "study"]):
        done = hscore(*command, table, "--workers", "2")
        assert (done.returncode, "pip install 'dask[dataframe,distributed]'" in done.stderr) == (2, True)
    for function in hf.fleet.__all__:
        with pytest.raises(hf.InputError, match=r"pip install 'dask\[dataframe,distributed\]'"):
            getattr(hf.fleet, function)(table)
