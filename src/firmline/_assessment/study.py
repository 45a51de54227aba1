"""Fit a model, and say how good it is and what is wrong with its table."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from firmline._assessment import findings
from firmline._assessment.certificate import Certificate
from firmline._assessment.certify import certify_holdout, random_split
from firmline._assessment.columns import plain_matrix
from firmline._assessment.findings import Finding
from firmline._assessment.odds_ratios import OddsRatio, odds_ratios
from firmline._assessment.pair_effect import PairEffect, strongest_pair
from firmline._assessment.performance import Answers, Performance
from firmline._assessment.resampling import Progress, cross_validate, fold_count
from firmline._assessment.separation import Separation, find_separation
from firmline._assessment.subjects import TableSubject
from firmline._assessment.suspects import Suspects, find_suspects
from firmline._base.display import notebook_html
from firmline._base.errors import InputError
from firmline._base.notes import Note, Topic, warn_of, without
from firmline._base.threads import row_threads
from firmline._base.types import Floats
from firmline._base.wording import percent, percent_span
from firmline._estimators.firm import FirmClassifier, holding, prepare_for, settings_of
from firmline._learners.table_fit import fit_table
from firmline._tables.labels import lookalike_notes
from firmline._tables.prepared import PreparedTable, number_groups
from firmline._terms.decision import Decision

_SEPARATION_SECONDS = 3


@dataclass(frozen=True)
class Assessment:
    """What `assess` found. ``str(assessment)`` sums it up.

    Attributes
    ----------
    model : FirmClassifier
        Fitted on all the rows.
    performance : record
        Out of sample: `error` (with `estimate`, `low` and `high`), `guessing_error`,
        `balanced_accuracy`, `auc`, `log_loss`, `confusion` and, for two classes, `detection`.
    certificate : Certificate
        For its own model, which was fitted on 70% of the rows and not on all of them.
    separation : Separation
    suspects : record
        `labels`, `cells` and `far_rows` worth a second look, and every row's `label_doubt`.
    odds_ratios : list of records
        For two classes: `column`, `value`, `reference`, `ratio`, `low` and `high`.
    warnings : list of records
        Each has a `kind`, a `text` and any `rows` that it is about.
    n_folds : int
    probabilities : ndarray of shape (n_samples, n_classes)
        For each row, from a model that had not seen it.
    """

    model: FirmClassifier
    performance: Performance
    certificate: Certificate
    separation: Separation
    suspects: Suspects
    odds_ratios: list[OddsRatio]
    warnings: list[Finding]
    n_folds: int
    probabilities: Floats = field(repr=False)
    _answers: Answers = field(repr=False)
    _pair: PairEffect | None = field(repr=False)

    def _repr_html_(self) -> str:
        importance = self.model.explain().importance
        return notebook_html(str(self), ("Column", "Importance"), importance.items())

    def __str__(self) -> str:
        error = self.performance.error
        lines = [
            f"Error: {percent(error.estimate)} (95% interval "
            f"{percent_span(error.low, error.high)}) by {self.n_folds}-fold cross-validation. "
            f"Guessing gets {percent(self.performance.guessing_error)} wrong.",
            f"Certificate, for a second model fitted on 70% of the rows: {self.certificate}",
            f"Suspects: {self.suspects}.",
        ]
        return "\n".join([*lines, *(f"Warning: {warning.text}" for warning in self.warnings)])


def assess(
    X: Any,
    y: Any,
    *,
    estimator: FirmClassifier | None = None,
    groups: Any = None,
    progress: Progress | None = None,
) -> Assessment:
    """Fit a `FirmClassifier`, estimate and bound its error, and look for faults in the table.

    This is what ``firmline fit`` runs. The encoding and tuning are repeated inside the
    cross-validation, so the error is not flattered by them.

    Parameters
    ----------
    X : data frame, array or sparse matrix
    y : array of shape (n_samples,)
    estimator : FirmClassifier, optional
        For its settings, such as `positive` and `threshold`. It is not changed.
    groups : array of shape (n_samples,), optional
        Rows with the same value, such as one patient's, are never split between fitting and
        testing. Without it, duplicate rows are kept together.
    progress : callable, optional
        Called with the number of steps done and the number in all.

    Returns
    -------
    Assessment

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from firmline import assess
    >>> error = assess(*load_wine(return_X_y=True)).performance.error
    >>> error.low <= error.estimate <= error.high < 0.1
    True
    """
    estimator = require_firm(estimator)
    table = prepare_for(estimator, X, y)
    require_every_class(table, table.source.n_rows)
    assessment, notes = assess_table(table, estimator, groups, progress)
    warn_of([*lookalike_notes(table.rows.classes), *notes])
    return assessment


def require_firm(estimator: Any) -> FirmClassifier:
    if not isinstance(estimator, FirmClassifier | None):
        raise TypeError(f"estimator must be a FirmClassifier; got {type(estimator).__name__}.")
    return FirmClassifier() if estimator is None else estimator


def require_every_class(table: PreparedTable, n_labelled: int) -> None:
    if len(table.rows) < n_labelled:
        raise InputError("assess needs every class to have a weight above zero.")


def assess_table(
    table: PreparedTable, estimator: FirmClassifier, groups: Any, progress: Progress | None
) -> tuple[Assessment, list[Note]]:
    """`groups`, and the rows in the result, follow the table's source."""
    settings, rows, positions = settings_of(estimator), table.rows, table.positions
    decision = Decision.as_asked(rows.classes, estimator.positive, estimator.threshold)
    if groups is not None:
        groups = np.unique(
            number_groups(groups, table.source.n_rows)[positions], return_inverse=True
        )[1]
        table = replace(table, groups=groups)
    n_steps = fold_count(len(rows)) + 3
    advance = progress or (lambda done, total: None)

    advance(0, n_steps)
    fit, subject = fit_table(table, settings), TableSubject(estimator, table)
    together = subject.copies() if groups is None else groups
    validated = cross_validate(
        table, settings, decision, together, lambda done, _: advance(1 + done, n_steps)
    )
    certificate = certify_holdout(subject, random_split(subject, groups))
    advance(n_steps - 1, n_steps)

    model, classes = holding(estimator, fit.model), rows.classes.tolist()
    with row_threads():
        matrix = plain_matrix(table.schema, table.encoded)
        separation = find_separation(matrix, rows.labels, classes, _SEPARATION_SECONDS)
    found = [
        *findings.guessing(validated.performance),
        *findings.leaks(table.schema, table.encoded, rows.labels, list(model.explain().importance)),
        *findings.rare_classes(rows.labels, classes),
        *findings.repeats(table),
        *findings.structure(separation),
    ]
    assessment = Assessment(
        model,
        validated.performance,
        certificate,
        replace(separation, rows=positions[separation.rows].tolist()),
        find_suspects(validated.answers, table, fit.model.account.far_rows),
        odds_ratios(fit, table, decision, together) if len(classes) == 2 else [],
        found,
        validated.n_folds,
        table.in_source_order(np.exp(validated.answers.log_probabilities)),
        validated.answers,
        strongest_pair(fit),
    )
    advance(n_steps, n_steps)
    # A finding tells of a rare class.
    return assessment, without(Topic.LONE_CLASS, fit.notes)


def answers_of(assessment: Assessment) -> Answers:
    """For the labelled rows."""
    return assessment._answers


def pair_effect_of(assessment: Assessment) -> PairEffect | None:
    return assessment._pair
