"""Between a `FirmClassifier`'s fitted records and their saved form."""

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec.structs import asdict

from firmline._base.types import Floats
from firmline._formats import version2 as saved
from firmline._tables.columns.categories import Levels
from firmline._tables.columns.vocabulary import Vocabulary
from firmline._tables.schema import Schema
from firmline._terms.basis import Basis
from firmline._terms.formula import Formula, Term
from firmline._terms.linear import Curves, Lookup
from firmline._terms.model import Account, Choice, Reason, TableModel

Record = TypeVar("Record")

_SAVED_TERMS: dict[type, type[saved.Term]] = {Curves: saved.Curves, Lookup: saved.Lookup}
_SAVED_REASONS: dict[Reason, saved.Reason] = {
    Reason.HELD_OUT_LOSS: "held-out loss",
    Reason.CLEAN_SEPARATION: "clean separation",
    Reason.MANY_ROWS: "many rows",
    Reason.TOO_FEW_ROWS: "too few rows",
    Reason.AS_ASKED: "as asked",
}
_REASONS = {word: reason for reason, word in _SAVED_REASONS.items()}


def describe_table(model: TableModel) -> saved.Table:
    """A record whose fields have drifted from the format's fails here, and changes no file."""
    account = _plain(model.account) | {"reason": _SAVED_REASONS[model.account.reason]}
    return saved.Table(
        model.target,
        msgspec.convert(_plain(model.schema), saved.Schema),
        [msgspec.convert(_plain(term), _SAVED_TERMS[type(term)]) for term in model.formula.terms],
        model.formula.intercept.tolist(),
        msgspec.convert(account, saved.Account),
    )


def rebuild_table(model: saved.Model, table: saved.Table, classes: np.ndarray) -> TableModel:
    schema, account, width = table.schema, table.account, len(table.intercept)
    levels = {name: _built(Levels, each) for name, each in schema.levels.items()}
    vocabularies = {name: _built(Vocabulary, each) for name, each in schema.vocabularies.items()}
    return TableModel(
        classes,
        model.n_features,
        model.feature_names,
        Formula([_term(term) for term in table.terms], np.array(table.intercept)),
        table.target,
        _built(Schema, schema, levels=levels, vocabularies=vocabularies),
        Account(
            [_built(Choice, choice) for choice in account.choices],
            _REASONS[account.reason],
            _matrix(account.means, width),
            np.array(account.importances),
            account.far_rows,
        ),
    )


def _term(term: saved.Term) -> Term:
    match term:
        case saved.Curves():
            return Curves(np.array(term.coef), _basis(term.basis))
        case saved.Lookup():
            return Lookup(np.array(term.coef))


def _basis(basis: saved.Basis) -> Basis:
    return _built(Basis, basis, knots=np.array(basis.knots), spreads=np.array(basis.spreads))


def _built(record: Callable[..., Record], fields: saved.Saved, **converted: Any) -> Record:
    return record(**asdict(fields) | converted)


def _matrix(rows: saved.Matrix, width: int) -> Floats:
    """JSON cannot show the width of a matrix with no rows."""
    return np.array(rows) if rows else np.zeros((0, width))


def _plain(record: Any) -> Any:
    return msgspec.to_builtins(record, enc_hook=lambda array: array.tolist())
