"""Each classifier's predictions, written in ONNX's operators and in double precision."""

import json
from itertools import product

import numpy as np
import polars as pl
from onnx import ModelProto, TensorProto

from firmline._additive.basis import HARD_LIMIT, SOFT_LIMIT, Basis
from firmline._additive.effects import indicator_functions
from firmline._estimators.base import ScoreClassifier
from firmline._estimators.firm import FirmClassifier
from firmline._features.categories import TRUTHS, Levels, level_keys
from firmline._features.schema import USED
from firmline._features.text import GAPS, unique_names
from firmline._files.model_format import Classes
from firmline._files.onnx_graph import Graph
from firmline._types import Floats
from firmline._wording import listed

_MOST_RESPELLED_LEVELS = 1000


def onnx_model(model: ScoreClassifier) -> ModelProto:
    graph, classes = Graph(), Classes.of(model.classes_)
    positive, least = 1, None
    if isinstance(model, FirmClassifier):
        scores, columns = _additive_scores(graph, model)
        positive, least = model._decision_rule(model.classes_)
    else:
        weighted = graph.apply(
            "MatMul", graph.input("X", float, model.n_features_in_), model.coef_.T
        )
        scores = graph.apply("Add", weighted, model.intercept_)
        columns = list(getattr(model, "feature_names_in_", []))

    if len(classes.values) > 2:
        choice = graph.apply("ArgMax", scores, axis=1, keepdims=0)
    else:
        towards = graph.apply("Mul", graph.apply("Squeeze", scores, [1]), 2.0 * positive - 1)
        is_positive = (
            graph.apply("Greater", towards, 0.0)
            if least is None
            else graph.apply("GreaterOrEqual", towards, least)
        )
        choice = graph.apply(
            "Gather",
            [1 - positive, positive],
            graph.apply("Cast", is_positive, to=TensorProto.INT64),
        )
        scores = graph.apply("Pad", scores, [0, 1, 0, 0])
    labels = model.classes_.astype(object) if model.classes_.dtype.kind == "U" else model.classes_
    # An output cannot share its name with an input.
    label_name, probabilities_name = unique_names([*columns, "label", "probabilities"])[-2:]
    graph.output(label_name, graph.apply("Gather", labels, choice), labels.dtype)
    graph.output(
        probabilities_name, graph.apply("Softmax", scores, axis=1), np.dtype(float), len(labels)
    )
    metadata = {"classes": json.dumps(classes.values), "columns": json.dumps(columns)}
    return graph.model(type(model).__name__, metadata)


def _additive_scores(graph: Graph, model: FirmClassifier) -> tuple[str, list[str]]:
    """The scores, and the names of the columns that the inputs hold."""
    schema, additive = model._schema, model._additive
    for names, noun in ((schema.of("date"), "dates"), (schema.of("text"), "free text")):
        if names:
            raise ValueError(
                f"ONNX cannot read {noun}, so {listed(names, 20)} cannot be exported. "
                "Convert such columns to numbers, or drop them, and fit again."
            )
    numbers, terms = schema.of("number"), []
    if (
        set(schema.kinds) <= {"number", "constant"}
        or not schema.of(*USED)
        or not (schema.levels or hasattr(model, "feature_names_in_"))
    ):
        columns = schema.names
        positions = np.flatnonzero(np.array(schema.kinds) == "number")
        matrix = graph.input("X", float, len(columns))
        measures = graph.apply("Gather", matrix, positions, axis=1)
    else:
        columns = schema.of(*USED)
        inputs = {
            n: graph.input(n or "unnamed", object if n in schema.levels else float, 1)
            for n in columns
        }
        measures = (
            graph.apply("Concat", *(inputs[name] for name in numbers), axis=1) if numbers else ""
        )
        for name, levels in schema.levels.items():
            known = indicator_functions(schema, additive.basis, name, unseen=True) @ additive.coef
            terms.append(graph.apply("Gather", known, _level_codes(graph, inputs[name], levels)))
    if numbers:
        functions = _expand(graph, measures, additive.basis)
        terms.append(
            graph.apply(
                "MatMul", functions, additive.coef[: len(additive.basis.measure_of_function())]
            )
        )
    elif not terms:
        # With nothing to go by, this still gives the scores a row for each row of X.
        first = graph.apply("IsNaN", graph.apply("Gather", matrix, [0], axis=1))
        terms.append(graph.apply("Mul", graph.apply("Cast", first, to=TensorProto.DOUBLE), 0.0))
    return graph.apply("Sum", *terms, additive.intercept), columns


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
    scores = clip(scores, -HARD_LIMIT, HARD_LIMIT)
    if not basis.straight:
        softened = graph.apply("Div", graph.apply("Mul", scores, scores), SOFT_LIMIT**2)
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


def _level_codes(graph: Graph, cells: str, levels: Levels) -> str:
    """ONNX cannot tidy text, so the likely spellings are listed. Any other is a new level."""
    names = pl.Series(levels.names, dtype=pl.String).drop_nulls()
    spellings = {*names, *level_keys(names, levels.exact_case), *GAPS, *TRUTHS, "NaN", "<NA>"}
    if len(names) <= _MOST_RESPELLED_LEVELS:
        cases = product(spellings, (str, str.upper, str.title, str.capitalize))
        around = product({case(name) for name, case in cases}, ("", " "), ("", " ", ".", ".0"))
        spellings = {before + name + after for name, before, after in around}
    keys = sorted({*spellings, *levels.other_spellings})
    codes = dict(zip(keys, levels.codes(pl.Series(keys)).tolist(), strict=True))
    known = {key: code for key, code in codes.items() if code >= 0}
    return graph.apply(
        "LabelEncoder",
        graph.apply("Squeeze", cells, [1]),
        domain="ai.onnx.ml",
        keys_strings=list(known),
        values_int64s=list(known.values()),
        default_int64=len(levels.names),
    )
