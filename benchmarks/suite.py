"""The nine public series that the accuracy figures rest on. HSCORE_DATA names their folder."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd

DATA = Path(os.environ.get("HSCORE_DATA", Path(__file__).parents[2] / "shared" / "data"))


def load_suite() -> dict[str, np.ndarray]:
    """Each series by name, as ``(time, channels)`` in float64, with missing values filled forward."""
    if not (DATA / "suite.json").exists():
        print("Skipped: the public data files are absent. Set HSCORE_DATA to their folder.")
        raise SystemExit(0)
    suite = {}
    for name, entry in json.loads((DATA / "suite.json").read_text()).items():
        frame = pd.read_csv(DATA / entry["file"], encoding="latin-1", **entry.get("read_csv", {}))
        frame = frame[entry.get("columns", frame.columns)].ffill()
        suite[name] = frame.to_numpy(np.float64)[: -1 if entry.get("drop_last_row") else None]
    return suite
