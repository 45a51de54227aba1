"""Find the rows of highest priority, though the copies of a row may lie in many parts.

Each class has a summary of limited size, which may understate a row's summed priority by a known
amount (Misra and Gries, 1982).
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from firmline._base.types import Floats, Integers
from firmline._cluster.chunks import Chunk
from firmline._cluster.drawing import hashes_of
from firmline._matrices.hashes import Hashes
from firmline._matrices.parts import Parts
from firmline._solvers.pilot_rows import priorities

# The shortfall is about log(rows ÷ pilot) ÷ this, in units of the least priority in the pilot.
_ROOM = 32


class _Leaders(NamedTuple):
    hashes: Hashes
    sums: Floats
    shortfall: float


def leading_hashes(chunks: Parts[Chunk], counts: Integers) -> Hashes:
    """One pass. They include each class's `counts` highest rows, and the next one."""
    found = []
    for (hashes, sums, shortfall), count in zip(
        chunks.reduce(partial(_of_chunk, counts), partial(_merge, counts)), counts, strict=True
    ):
        least = np.sort(sums)[-count - 1 :][0]
        found.append(hashes[sums + shortfall >= least * (1 - 1e-9)])
    return np.concatenate(found)


def _of_chunk(counts: Integers, chunk: Chunk) -> list[_Leaders]:
    hashes = hashes_of(chunk.X)
    ranks = priorities(hashes, chunk.weights)
    members = (chunk.y == label for label in range(len(counts)))
    return [_cut(hashes[own], ranks[own], 0, n) for own, n in zip(members, counts, strict=True)]


def _merge(counts: Integers, first: list[_Leaders], second: list[_Leaders]) -> list[_Leaders]:
    return [
        _cut(np.append(a.hashes, b.hashes), np.append(a.sums, b.sums), a.shortfall + b.shortfall, n)
        for a, b, n in zip(first, second, counts, strict=True)
    ]


def _cut(hashes: Hashes, ranks: Floats, shortfall: float, count: int) -> _Leaders:
    hashes, copy_of = np.unique(hashes, return_inverse=True)
    sums, room = np.bincount(copy_of, ranks).astype(float), _ROOM * (count + 1)
    cut = float(np.partition(sums, -room)[-room]) if len(sums) > room else 0
    return _Leaders(hashes[sums > cut], sums[sums > cut] - cut, shortfall + cut)
