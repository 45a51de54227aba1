"""The mathematics of the two papers, for checking their claims."""

from firmline.theory._expected import expected_loss, expected_minimizer
from firmline.theory._gaussian import GaussianModel
from firmline.theory._laplace import (
    laplace_kl,
    laplace_sum_density,
    laplace_sum_log_tail,
    laplace_sum_tail,
)
from firmline.theory._samples import max_margin_direction, rows_needed

__all__ = [
    "GaussianModel",
    "expected_loss",
    "expected_minimizer",
    "laplace_kl",
    "laplace_sum_density",
    "laplace_sum_log_tail",
    "laplace_sum_tail",
    "max_margin_direction",
    "rows_needed",
]
