"""SciPy's sparse matrices, loaded on first use. `firmline predict` seldom needs them."""

import sys
from importlib import import_module
from typing import Any

import numpy as np

_NAME = "scipy.sparse"


class _Sparse:
    def issparse(self, X: object) -> bool:
        return (
            not isinstance(X, np.ndarray)
            and _NAME in sys.modules
            and import_module(_NAME).issparse(X)
        )

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module(_NAME), name)


sparse: Any = _Sparse()
