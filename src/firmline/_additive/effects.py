"""One column's curve, at values of its own."""

import numpy as np
from scipy import sparse

from firmline._additive.basis import Basis
from firmline._features.schema import MEASURED, Encoded, Schema
from firmline._types import Floats, Numbers


def number_functions(schema: Schema, basis: Basis, name: str, values: Floats) -> Numbers:
    """Rows of the expansion with these values in one column, and nothing from any other."""
    measures = schema.of(*MEASURED)
    index = measures.index(name)
    alone = Basis(
        basis.knots[:, [index]],
        basis.spreads[[index]],
        [0] * (index in basis.curved),
        [0] * (index in basis.gapped),
        basis.straight,
    )
    own = alone.expand(Encoded(values[:, None], sparse.csr_array((len(values), 0))))
    return _placed(schema, basis, own, np.flatnonzero(basis.measure_of_function() == index))


def indicator_functions(
    schema: Schema, basis: Basis, name: str, *, unseen: bool = False
) -> Numbers:
    """The same for each level of a category, or for each word of a text by itself.

    `unseen` adds a last row, for a level that training did not have.
    """
    span = schema.indicator_slices()[name]
    functions = len(basis.measure_of_function()) + np.arange(span.start, span.stop)
    if name in schema.levels:
        levels = schema.levels[name]
        codes = np.array([*range(len(levels.names)), *[-1] * unseen])
        return _placed(schema, basis, levels.encode(codes), functions)
    return _placed(schema, basis, sparse.eye_array(len(functions)), functions)


def _placed(schema: Schema, basis: Basis, own: Numbers, functions: np.ndarray) -> Numbers:
    n_indicators = max((span.stop for span in schema.indicator_slices().values()), default=0)
    shape = (len(functions), len(basis.measure_of_function()) + n_indicators)
    placing = sparse.csr_array(
        (np.ones(len(functions)), (np.arange(len(functions)), functions)), shape
    )
    return sparse.csr_array(own) @ placing
