"""Find the rows that are garbage in most of their columns at once."""

from dataclasses import dataclass, replace

import numpy as np

from firmline._base.types import Flags, Floats, Integers, Numbers
from firmline._learners.scales import deciles_and_spreads
from firmline._matrices.entries import Columns, column_quantiles, row_sums
from firmline._objectives.base import Targets
from firmline._terms.basis import N_KNOTS

# No single cell counts for more than this many spreads towards a row's length.
_LONGEST_CELL = 5.0
# A far row has this share of its cells this many spreads out.
_FAR_SHARE, _FAR_CELL = 0.5, 3.0
# It is longer than the usual row by this factor, and by this many median deviations.
_FAR_RATIO, _FAR_DEVIATIONS = 2.2, 4.5
# Its typical cell is this many spreads out. In a table of mostly zeros, the usual row is so short
# that one which is merely fuller would otherwise pass the tests above.
_LEAST_TYPICAL_CELL = 1.5
# It is longer than its own class's usual row by this factor, since a class may be unusual as a
# whole. Cells count for 5 spreads at most, so a class 3 spreads out can just reach it.
_FAR_RATIO_IN_CLASS = 1.6
# With fewer columns, a long row is only a large value, which the curves already tame.
_FEWEST_COLUMNS = 3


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
    least = max(
        usual + _FAR_DEVIATIONS * median(np.abs(lengths - usual)),
        _LEAST_TYPICAL_CELL * np.sqrt(values.shape[1]),
        _FAR_RATIO * usual,
    )
    usual_by_class = [
        median(lengths, targets.labels == label) for label in range(targets.n_classes)
    ]
    return replace(
        rule, longest_by_class=np.maximum(least, _FAR_RATIO_IN_CLASS * np.array(usual_by_class))
    )
