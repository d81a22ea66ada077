"""Sizes past which we refuse before allocating. Each is far above real use."""

from numbers import Integral

from hscore_fast.errors import InputError

MAX_WINDOW = 65_536
MAX_HORIZON = 4_096
MAX_CHANNELS = 16_384
MAX_UNITS = 4_096
MAX_FEATURES = 1_024
MAX_MODEL_BYTES = 1 << 30
# One side of a covariance matrix: 16,384 squared in float64 is 2 GiB.
MAX_COVARIANCE_SIDE = 16_384


def checked_count(name: str, value: object, most: int | None = None, least: int = 1) -> int:
    """``value`` as an ``int``, if it is a whole number from ``least`` to ``most``."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{name} must be a whole number, not {value!r}.")
    count = int(value)
    if count < least:
        raise InputError(f"{name} must be at least {least}, not {count}.")
    if most is not None and count > most:
        raise InputError(f"{name} is {count:,}, above the limit of {most:,}. Pass a smaller value.")
    return count
