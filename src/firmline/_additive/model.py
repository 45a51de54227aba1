"""A fitted additive model, as plain data."""

import msgspec
import numpy as np
from scipy import sparse

from firmline._additive.basis import Basis
from firmline._additive.blend import Blend, Ingredient, Reason
from firmline._features.schema import MEASURED, USED, Encoded, Schema
from firmline._matrices.entries import dense
from firmline._matrices.moments import column_moments
from firmline._types import Floats, Integers, Numbers

_MOST_SUMMARY_ROWS = 5000


class Additive(msgspec.Struct, frozen=True):
    """Scores are basis.expand(encoded) @ coef + intercept.

    `means` and `spreads` describe each used column's part of the scores over the training rows.
    """

    basis: Basis
    coef: Floats
    intercept: Floats
    means: Floats
    spreads: Floats
    ingredients: list[Ingredient]
    reason: Reason
    far_rows: list[int]

    def __post_init__(self) -> None:
        # JSON cannot show the width of an array with no rows.
        for name in ("coef", "means"):
            if getattr(self, name).size == 0:
                msgspec.structs.force_setattr(self, name, np.zeros((0, self.intercept.size)))

    def require_fit(self, schema: Schema, width: int) -> None:
        n_used = len(schema.of(*USED))
        matches = len(self.basis.spreads) == len(schema.of(*MEASURED)) and (
            (self.coef.shape, self.intercept.shape, self.means.shape, self.spreads.shape)
            == ((len(owners(schema, self.basis)), width), (width,), (n_used, width), (n_used,))
        )
        if not matches:
            raise ValueError("the coefficients do not match the columns and classes")

    def scores(self, encoded: Encoded) -> Floats:
        return self.basis.expand_times(encoded, self.coef) + self.intercept

    def contributions(self, schema: Schema, encoded: Encoded) -> Floats:
        """Shape (rows, used columns, width). Each averages 0 over the training rows."""
        parts = _column_parts(schema, self.basis, self.coef, encoded)
        return np.stack([dense(part) for part in parts], axis=2) - self.means


def additive_model(blend: Blend, schema: Schema, encoded: Encoded, weights: Floats) -> Additive:
    rows = np.delete(np.arange(len(weights)), blend.far_rows)
    rows = rows[:: -(-len(rows) // _MOST_SUMMARY_ROWS)]
    means, spreads = np.zeros((2, len(schema.of(*USED)), len(blend.intercept)))
    if len(means):
        parts = _column_parts(schema, blend.basis, blend.coef, encoded.take(rows))
        for score, part in enumerate(parts):
            shares = weights[rows] / weights[rows].sum()
            means[:, score], spreads[:, score] = column_moments(part, shares)
    return Additive(
        blend.basis,
        blend.coef,
        blend.intercept,
        means,
        np.sqrt((spreads**2).mean(axis=1)),
        blend.ingredients,
        blend.reason,
        blend.far_rows.tolist(),
    )


def owners(schema: Schema, basis: Basis) -> Integers:
    """For each expanded column, the position of its source among the used columns."""
    position = {name: index for index, name in enumerate(schema.of(*USED))}
    of_measures = np.array([position[name] for name in schema.of(*MEASURED)], dtype=int)
    of_indicators = [
        np.full(span.stop - span.start, position[name])
        for name, span in schema.indicator_slices().items()
    ]
    return np.concatenate([of_measures[basis.measure_of_function()], *of_indicators])


def _column_parts(schema: Schema, basis: Basis, coef: Floats, encoded: Encoded) -> list[Numbers]:
    """For each score, a matrix with each used column's part of it."""
    places = (np.arange(len(coef)), owners(schema, basis))
    shape = (len(coef), len(schema.of(*USED)))
    return [
        basis.expand_times(encoded, sparse.csr_array((column, places), shape=shape))
        for column in coef.T
    ]
