"""The mathematics of the two papers, for checking their claims."""

from firmline.theory._laplace import (
    laplace_kl,
    laplace_sum_density,
    laplace_sum_log_tail,
    laplace_sum_tail,
)

__all__ = ["laplace_kl", "laplace_sum_density", "laplace_sum_log_tail", "laplace_sum_tail"]
