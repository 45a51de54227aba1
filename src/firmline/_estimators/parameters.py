"""Check constructor arguments when a fit starts."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from firmline._solvers.descent import Stopping


def number_or_auto(name: str, value: Any, *, positive: bool = False) -> float | None:
    """None stands for "auto"."""
    if isinstance(value, str) and value == "auto":
        return None
    if not _is_number(value) or value < 0 or (positive and value == 0):
        bound = "above 0" if positive else "of at least 0"
        raise ValueError(f"{name} must be 'auto' or a finite number {bound}; got {value!r}.")
    return float(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def count(name: str, value: Any) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise ValueError(f"{name} must be a whole number of at least 1; got {value!r}.")
    return int(value)


def stopping(tol: Any, max_iter: Any) -> Stopping:
    if not _is_number(tol) or tol < 0:
        raise ValueError(f"tol must be a finite number of at least 0; got {tol!r}.")
    # Rounding keeps the decrement from falling much further.
    return Stopping(max(float(tol), 1e-11), count("max_iter", max_iter))


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
