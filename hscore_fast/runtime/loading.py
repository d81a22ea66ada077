"""Opening a stored model of any kind."""

from typing import Any

from hscore_fast.files import PathLike
from hscore_fast.runtime.archive import open_archive
from hscore_fast.runtime.features import FeatureModel


def load(path: PathLike) -> Any:
    with open_archive(path, "feature model") as (_, stored):
        return FeatureModel._from_section(stored)
