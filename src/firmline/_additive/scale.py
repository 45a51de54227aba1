"""Where each column lies and how far it spreads, measured so that wild cells cannot tell."""

import numpy as np

from firmline._matrices.entries import Columns, column_quantiles, column_sums, row_sums
from firmline._types import Flags, Floats, Integers, Numbers

N_KNOTS = 11
# No single cell counts for more than this many spreads towards a row's length.
_LONGEST_CELL = 5.0
_FAR_RATIO = 2.2
_FAR_CELL = 3.0
_FAR_SHARE = 0.5
_FAR_DEVIATIONS = 4.5
# With fewer columns, a long row is only a large value, which the curves already tame.
_FEWEST_COLUMNS = 3


def deciles_and_spreads(values: Numbers, weights: Floats) -> tuple[Floats, Floats]:
    """The knots, from each column's least value to its greatest, and a spread above 0."""
    knots = column_quantiles(values, weights, np.linspace(0, 1, N_KNOTS))
    centre = knots[N_KNOTS // 2]

    def distances(entries: Floats, columns: Columns) -> Floats:
        return np.nan_to_num(np.abs(entries - centre[columns]))

    def logs(entries: Floats, columns: Columns) -> Floats:
        sizes = distances(entries, columns)
        return np.log(np.where(sizes > 0, sizes, 1))

    # Quantiles miss a column that is mostly one value, so its other values set a floor.
    elsewhere = column_sums(values, weights, lambda *entries: 1.0 * (distances(*entries) > 0))
    varies = knots[-1] > knots[0]
    mean_log = column_sums(values, weights, logs) / np.where(
        varies, np.maximum(elsewhere, 1e-12), 1
    )
    floor = 0.6 * np.exp(np.clip(mean_log, -700, 700) * varies)
    # The second and eighth deciles of a normal variable are 1.68 deviations apart.
    return knots, np.maximum((knots[8] - knots[2]) / 1.68, floor)


def far_rows(values: Numbers, weights: Floats, labels: Integers) -> Flags:
    """Rows that are far out in most columns at once, even among their own class."""
    is_far = np.zeros(len(weights), dtype=bool)
    if values.shape[1] < _FEWEST_COLUMNS:
        return is_far
    knots, spreads = deciles_and_spreads(values, weights)

    def squares(entries: Floats, columns: Columns) -> Floats:
        distances = np.abs(entries - knots[N_KNOTS // 2][columns])
        return (
            np.nan_to_num(
                np.minimum(distances, _LONGEST_CELL * spreads[columns]) / spreads[columns]
            )
            ** 2
        )

    lengths = np.sqrt(np.maximum(row_sums(values, squares), 0))

    def median(of: Floats, rows: Flags | slice = slice(None)) -> float:
        return float(column_quantiles(of[rows, None], weights[rows], np.array([0.5]))[0, 0])

    usual = median(lengths)
    # In a table of mostly zeros, a row that is merely fuller than usual is not far out.
    least = max(
        usual + _FAR_DEVIATIONS * median(np.abs(lengths - usual)), 1.5 * np.sqrt(values.shape[1])
    )
    # A class may be unusual as a whole, as fraud is, and that is what there is to learn.
    for label in np.unique(labels):
        members = labels == label
        is_far[members] = lengths[members] > max(
            least, _FAR_RATIO * usual, 1.6 * median(lengths, members)
        )
    # Skewed columns make some honest rows long, but only through a few of their cells.
    far_cells = row_sums(values, lambda *entries: 1.0 * (squares(*entries) > _FAR_CELL**2))
    return is_far & (far_cells >= _FAR_SHARE * (knots[-1] > knots[0]).sum())
