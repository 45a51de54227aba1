"""Each kind of term, written in ONNX's operators and in double precision."""

from dataclasses import dataclass
from functools import singledispatch

import numpy as np
from onnx import TensorProto

from firmline._base.types import Floats
from firmline._formats.onnx_graph import Graph
from firmline._tables.schema import Encoded
from firmline._terms.basis import Basis
from firmline._terms.formula import Term
from firmline._terms.linear import Curves, Line, Lookup


@dataclass(frozen=True)
class Inputs:
    """The matrix of measures, and for each category its codes and a probe for each code."""

    graph: Graph
    measures: str
    categories: list[tuple[str, Encoded]]


@singledispatch
def term_scores(term: Term, inputs: Inputs) -> str:
    raise NotImplementedError(f"{type(term).__name__} has no form in ONNX.")


@term_scores.register
def _line(term: Line, inputs: Inputs) -> str:
    return inputs.graph.apply("MatMul", inputs.measures, term.coef)


@term_scores.register
def _curves(term: Curves, inputs: Inputs) -> str:
    return inputs.graph.apply(
        "MatMul", _expand(inputs.graph, inputs.measures, term.basis), term.coef
    )


@term_scores.register
def _lookup(term: Lookup, inputs: Inputs) -> str:
    graph = inputs.graph
    parts = [
        graph.apply("Gather", term.scores(probes), codes) for codes, probes in inputs.categories
    ]
    return graph.apply("Sum", *parts)


def _expand(graph: Graph, measures: str, basis: Basis) -> str:
    """The same functions as `Basis.expand` makes of the numbers."""

    def clip(values: str, low: Floats | float, high: Floats | float) -> str:
        return graph.apply("Min", graph.apply("Max", values, low), high)

    def squares(values: str) -> list[str]:
        chosen = graph.apply("Gather", values, basis.curved, axis=1) if basis.curved else None
        return [graph.apply("Mul", chosen, chosen)] if chosen else []

    zeros = np.zeros(len(basis.spreads))
    is_gap = graph.apply("IsNaN", measures)
    filled = graph.apply("Where", is_gap, basis.medians, measures)
    scores = clip(filled, *basis.straight_range()) if basis.straight else filled
    scores = graph.apply("Div", graph.apply("Sub", scores, basis.medians), basis.spreads)
    scores = clip(scores, -basis.hard_limit, basis.hard_limit)
    if not basis.straight:
        softened = graph.apply("Div", graph.apply("Mul", scores, scores), basis.soft_limit**2)
        scores = graph.apply("Div", scores, graph.apply("Sqrt", graph.apply("Add", softened, 1.0)))
    blocks = [graph.apply("Sub", scores, basis.scores(zeros))]
    if not basis.straight:
        steps = [
            graph.apply("Mul", clip(graph.apply("Sub", filled, start), 0.0, width), slope)
            for start, width, slope in basis.rank_steps()
        ]
        ranks = graph.apply("Sum", *steps, -basis.ranks(zeros))
        blocks += [*squares(blocks[0]), ranks, *squares(ranks)]
    if basis.gapped:
        gaps = graph.apply("Gather", is_gap, basis.gapped, axis=1)
        blocks.append(graph.apply("Cast", gaps, to=TensorProto.DOUBLE))
    return graph.apply("Concat", *blocks, axis=1)
