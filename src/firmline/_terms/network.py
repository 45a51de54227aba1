"""A small network of rectified linear units."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from firmline._base.types import Floats


@dataclass(frozen=True)
class Network:
    """`weights` has a matrix for each layer, and `biases` a vector for each but the last.

    An input's part in a row follows DeepLIFT's rescale rule (Shrikumar et al., 2017): each unit
    is taken as the straight line between its values for this row and for the average one.
    """

    weights: list[Floats]
    biases: list[Floats]

    def values(self, inputs: Floats) -> Floats:
        return np.maximum(self._sums(inputs)[-1], 0) @ self.weights[-1] - self.origin

    def parts(self, inputs: Floats) -> Floats:
        width = self.weights[-1].shape[1]
        slopes = self.weights[-1].T[None]
        layers = zip(self._sums(inputs), self._average_sums, self.weights, strict=False)
        for sums, average, weights in reversed(list(layers)):
            change = sums - average
            rise = np.maximum(sums, 0) - np.maximum(average, 0)
            chords = np.divide(rise, change, out=1.0 * (sums > 0), where=change != 0)
            slopes = (slopes * chords[:, None]).reshape(-1, weights.shape[1]) @ weights.T
            slopes = slopes.reshape(len(inputs), width, len(weights))
        return slopes * inputs[:, None]

    def fits(self, n_inputs: int, width: int) -> bool:
        sizes = [n_inputs, *(biases.size for biases in self.biases), width]
        shapes = [weights.shape for weights in self.weights]
        return bool(self.biases) and shapes == list(pairwise(sizes))

    @cached_property
    def origin(self) -> Floats:
        return np.maximum(self._average_sums[-1][0], 0) @ self.weights[-1]

    @cached_property
    def _average_sums(self) -> list[Floats]:
        return self._sums(np.zeros((1, len(self.weights[0]))))

    def _sums(self, inputs: Floats) -> list[Floats]:
        """What enters each hidden unit."""
        sums: list[Floats] = []
        for weights, biases in zip(self.weights, self.biases, strict=False):
            sums.append((np.maximum(sums[-1], 0) if sums else inputs) @ weights)
            sums[-1] += biases
        return sums
