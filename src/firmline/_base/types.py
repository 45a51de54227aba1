"""Array types shared by every layer."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]

# A two-dimensional NumPy array or a SciPy CSR array. SciPy ships no type information.
Numbers: TypeAlias = Any
