"""A frozen forecaster. (Input checks and the file follow.)"""

from dataclasses import dataclass

from hscore_fast.basis.series import FloatArray, Names
from hscore_fast.runtime.pipeline import Pipeline


@dataclass(frozen=True, eq=False)
class Model:
    _pipeline: Pipeline
    columns: Names | None = None
    notes: tuple[str, ...] = ()

    def predict(self, windows: FloatArray) -> FloatArray:
        return self._pipeline.run(windows)[0]

    def transform(self, windows: FloatArray) -> FloatArray:
        return self._pipeline.run(windows)[1]
