"""The arithmetic of a frozen forecaster. Its input has been checked already."""

from dataclasses import dataclass

import numpy as np

from hscore_fast.basis.series import FloatArray
from hscore_fast.runtime.encoder import Encoder
from hscore_fast.runtime.network import Network


@dataclass(frozen=True, eq=False)
class Pipeline:
    """``features = readout(encoder(window))``; ``head(features)`` is the forecast in the scaler's units.

    ``targets`` are channel positions, and the head's output is ``(horizon, targets)`` flattened.
    """

    encoder: Encoder
    readout: Network
    head: Network
    targets: tuple[int, ...]
    horizon: int = 1

    def run(self, windows: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Forecasts ``(n, horizon, targets)`` in the series' units, and features ``(n, n_features)``."""
        targets, scaler = list(self.targets), self.encoder.scaler
        forecasts = np.empty((len(windows), self.horizon, len(targets)))
        features = np.empty((len(windows), self.readout.n_outputs))
        for block in self.encoder.blocks(len(windows)):
            features[block] = self.readout(self.encoder(windows[block]))
            scaled = self.head(features[block]).reshape(-1, self.horizon, len(targets))
            forecasts[block] = scaled * scaler.scale[targets] + scaler.mean[targets]
        return forecasts, features
