"""A model's inputs, scores and decision as an ONNX graph."""

import json
from itertools import product

import numpy as np
import polars as pl
from onnx import ModelProto, TensorProto

from firmline._base.errors import InputError
from firmline._base.wording import listed
from firmline._formats.onnx_graph import Graph
from firmline._formats.onnx_terms import Columns, term_scores
from firmline._formats.saved_model import describe_classes
from firmline._tables.cells import USED
from firmline._tables.columns.categories import TRUTHS, Levels, Spellings, level_keys
from firmline._tables.columns.text import GAPS, unique_names
from firmline._terms.decision import Decision
from firmline._terms.model import Model, TableModel
from firmline._terms.probes import indicator_probes

_MOST_RESPELLED_LEVELS = 1000


def onnx_model(name: str, model: Model, decision: Decision) -> ModelProto:
    graph, classes = Graph(), describe_classes(model.classes)
    if isinstance(model, TableModel):
        inputs, columns = _table_inputs(graph, model)
    else:
        inputs = Columns(graph, graph.input("X", float, model.n_features), [])
        columns = model.feature_names or []
    terms = [term_scores(term, inputs) for term in model.formula.terms]
    if not terms:
        # With nothing to go by, this still gives the scores a row for each row of X.
        terms.append(graph.apply("ReduceSum", inputs.measures, [1]))
    scores = graph.apply("Sum", *terms, model.formula.intercept)

    if model.width > 1:
        choice = graph.apply("ArgMax", scores, axis=1, keepdims=0)
    else:
        choice = _decided(graph, scores, decision)
        scores = graph.apply("Pad", scores, [0, 1, 0, 0])
    labels = model.classes.astype(object) if model.classes.dtype.kind == "U" else model.classes
    # An output cannot share its name with an input.
    label_name, probabilities_name = unique_names([*columns, "label", "probabilities"])[-2:]
    graph.output(label_name, graph.apply("Gather", labels, choice), labels.dtype)
    graph.output(
        probabilities_name, graph.apply("Softmax", scores, axis=1), np.dtype(float), len(labels)
    )
    metadata = {"classes": json.dumps(classes.values), "columns": json.dumps(columns)}
    return graph.model(name, metadata)


def _decided(graph: Graph, scores: str, decision: Decision) -> str:
    least = decision.least_log_odds
    if least is None:
        decision = Decision()
    towards = graph.apply("Mul", graph.apply("Squeeze", scores, [1]), decision.sign)
    is_positive = graph.apply(
        "Greater" if least is None else "GreaterOrEqual", towards, least or 0.0
    )
    choices = [1 - decision.positive, decision.positive]
    return graph.apply("Gather", choices, graph.apply("Cast", is_positive, to=TensorProto.INT64))


def _table_inputs(graph: Graph, model: TableModel) -> tuple[Columns, list[str]]:
    """The inputs, and the names of the columns that they hold."""
    schema = model.schema
    for names, noun in ((schema.of("date"), "dates"), (schema.of("text"), "free text")):
        if names:
            raise InputError(
                f"ONNX cannot read {noun}, so {listed(names, 20)} cannot be exported. "
                "Convert such columns to numbers, or drop them, and fit again."
            )
    if (
        set(schema.kinds) <= {"number", "constant"}
        or not schema.of(*USED)
        or not (schema.levels or model.feature_names)
    ):
        positions = np.flatnonzero(np.array(schema.kinds) == "number")
        matrix = graph.input("X", float, len(schema.names))
        return Columns(graph, graph.apply("Gather", matrix, positions, axis=1), []), schema.names
    columns = {
        name: graph.input(name or "unnamed", object if name in schema.levels else float, 1)
        for name in schema.of(*USED)
    }
    numbers = [columns[name] for name in schema.of("number")]
    categories = [
        (
            _level_codes(graph, columns[name], schema.levels[name]),
            indicator_probes(schema, name, unseen=True),
        )
        for name in schema.of("category")
    ]
    measures = graph.apply("Concat", *numbers, axis=1) if numbers else ""
    return Columns(graph, measures, categories), list(columns)


def _level_codes(graph: Graph, cells: str, levels: Levels) -> str:
    """ONNX cannot tidy text, so the likely spellings are listed. Any other is a new level."""
    names = pl.Series(levels.names, dtype=pl.String).drop_nulls()
    spellings = {*names, *level_keys(names, levels.exact_case), *GAPS, *TRUTHS, "NaN", "<NA>"}
    if len(names) <= _MOST_RESPELLED_LEVELS:
        cases = product(spellings, (str, str.upper, str.title, str.capitalize))
        around = product({case(name) for name, case in cases}, ("", " "), ("", " ", ".", ".0"))
        spellings = {before + name + after for name, before, after in around}
    keys = sorted({*spellings, *levels.other_spellings})
    codes = levels.codes(Spellings.of(pl.Series(keys), levels.exact_case)).tolist()
    known = {key: code for key, code in zip(keys, codes, strict=True) if code >= 0}
    return graph.apply(
        "LabelEncoder",
        graph.apply("Squeeze", cells, [1]),
        domain="ai.onnx.ml",
        keys_strings=list(known),
        values_int64s=list(known.values()),
        default_int64=len(levels.names),
    )
