"""Where each column lies and how far it spreads, measured so that wild cells cannot tell."""

from dataclasses import dataclass, replace

import numpy as np

from firmline._matrices.entries import Columns, column_quantiles, column_sums, row_sums
from firmline._objectives.base import Targets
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


@dataclass(frozen=True)
class FarRule:
    """Finds the rows that are far out in most columns at once, even among their own class."""

    centres: Floats
    spreads: Floats
    longest_by_class: Floats
    fewest_far_cells: float

    def finds(self, values: Numbers, labels: Integers) -> Flags:
        is_far = self.lengths(values) > self.longest_by_class[labels]
        # Skewed columns make some honest rows long, but only through a few of their cells.
        far_cells = row_sums(
            values[is_far], lambda *cells: 1.0 * (self._squares(*cells) > _FAR_CELL**2)
        )
        is_far[is_far] = far_cells >= self.fewest_far_cells
        return is_far

    def lengths(self, values: Numbers) -> Floats:
        return np.sqrt(np.maximum(row_sums(values, self._squares), 0))

    def _squares(self, entries: Floats, columns: Columns) -> Floats:
        spreads = self.spreads[columns]
        distances = np.minimum(np.abs(entries - self.centres[columns]), _LONGEST_CELL * spreads)
        return np.nan_to_num(distances / spreads) ** 2


def learn_far_rule(values: Numbers, targets: Targets) -> FarRule | None:
    if values.shape[1] < _FEWEST_COLUMNS:
        return None
    knots, spreads = deciles_and_spreads(values, targets.weights)
    rule = FarRule(
        knots[N_KNOTS // 2], spreads, np.zeros(0), _FAR_SHARE * (knots[-1] > knots[0]).sum()
    )
    lengths = rule.lengths(values)

    def median(of: Floats, rows: Flags | slice = slice(None)) -> float:
        return float(column_quantiles(of[rows, None], targets.weights[rows], np.array([0.5]))[0, 0])

    usual = median(lengths)
    # In a table of mostly zeros, a row that is merely fuller than usual is not far out.
    least = max(
        usual + _FAR_DEVIATIONS * median(np.abs(lengths - usual)),
        1.5 * np.sqrt(values.shape[1]),
        _FAR_RATIO * usual,
    )
    # A class may be unusual as a whole, as fraud is, and that is what there is to learn.
    usual_by_class = [
        median(lengths, targets.labels == label) for label in range(targets.n_classes)
    ]
    return replace(rule, longest_by_class=np.maximum(least, 1.6 * np.array(usual_by_class)))
