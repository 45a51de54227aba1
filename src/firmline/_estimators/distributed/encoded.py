"""A table in parts, read by the schema that its pilot gave."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from firmline._additive.scale import FarRule
from firmline._estimators.distributed.chunks import Chunk, converted, errors_in_part
from firmline._estimators.distributed.survey import Survey
from firmline._features.schema import Encoded
from firmline._features.source import Source, as_source
from firmline._matrices.parts import Parts
from firmline._solvers.rows import Spread
from firmline._types import Floats, Numbers

Columns = Callable[[Encoded], Numbers]


@dataclass(frozen=True)
class EncodedParts:
    """The chunks hold sources, and the classes' positions for labels."""

    chunks: Parts[Chunk]
    encode: Callable[[Source], Encoded]
    class_weights: Floats

    def table(self, far_rule: FarRule | None, columns: Columns) -> Parts[Chunk]:
        """Chunks of numbers, without the rows that the rule finds."""
        return self.chunks.beside((self.encode, far_rule, columns)).map(_in_numbers)

    def spread(self, far_rule: FarRule | None, columns: Columns) -> Spread:
        class_weight = dict(enumerate(self.class_weights))
        return Survey(self.table(far_rule, columns), None, class_weight).spread()


with_source = partial(converted, as_source)


def _in_numbers(
    part: tuple[Chunk, tuple[Callable[[Source], Encoded], FarRule | None, Columns]],
) -> Chunk | None:
    chunk, (encode, far_rule, columns) = part
    with errors_in_part(chunk.place):
        encoded = encode(chunk.X)
    chunk = replace(chunk, X=columns(encoded))
    return chunk if far_rule is None else chunk.where(~far_rule.finds(encoded.measures, chunk.y))
