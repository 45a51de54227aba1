"""Fit a model, and say how good it is and what is wrong with its table."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import clone

from firmline._assessment import findings
from firmline._assessment.certificate import Certificate
from firmline._assessment.certify import certify, number_groups
from firmline._assessment.columns import plain_matrix
from firmline._assessment.copies import copy_groups
from firmline._assessment.findings import Finding
from firmline._assessment.odds_ratios import OddsRatio, odds_ratios
from firmline._assessment.performance import Answers, Performance
from firmline._assessment.resampling import (
    Progress,
    cross_validate,
    fold_count,
)
from firmline._assessment.separation import Separation, find_separation
from firmline._assessment.suspects import Suspects, find_suspects
from firmline._display import notebook_html
from firmline._estimators.firm import FirmClassifier
from firmline._estimators.validation import LoneRowWarning, check_labels
from firmline._features.encoding import encode
from firmline._features.numbers import plain_numbers
from firmline._features.source import as_source
from firmline._threads import row_threads
from firmline._types import Floats
from firmline._wording import percent, percent_span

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
    _answers: Answers = field(repr=False)

    @property
    def probabilities(self) -> Floats:
        return np.exp(self._answers.log_probabilities)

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
    estimator = FirmClassifier() if estimator is None else estimator
    if not isinstance(estimator, FirmClassifier):
        raise TypeError(f"estimator must be a FirmClassifier; got {type(estimator).__name__}.")
    source = as_source(X)
    labels = check_labels(y, source.n_rows, None, estimator.class_weight)
    if labels.kept is not None:
        raise ValueError("assess needs every class to have a weight above zero.")
    given_groups = None if groups is None else number_groups(groups, source.n_rows)
    n_steps = fold_count(source.n_rows) + 3
    advance = progress or (lambda done, total: None)

    advance(0, n_steps)
    with warnings.catch_warnings(action="ignore", category=LoneRowWarning):  # A finding says it.
        model = clone(estimator).fit(source, y)
    schema, truth, classes = model._schema, labels.codes, labels.classes.tolist()
    encoded = encode(schema, source, model.decimal, model.day_first)
    written = {name: source.texts[name] for name in schema.of("number") if name in source.texts}
    if len(plain := plain_numbers(written)) == len(written):
        source = source.with_numbers(plain)  # Every refit would read them the same.
    comparable = encoded.comparable()
    together = copy_groups(comparable, truth) if given_groups is None else given_groups
    validated = cross_validate(
        model, source, y, together, lambda done, _: advance(1 + done, n_steps)
    )
    answers, performance = validated.answers, validated.performance

    with warnings.catch_warnings(action="ignore"):
        certificate = certify(source, y, estimator=estimator, groups=given_groups)
    advance(n_steps - 1, n_steps)
    explanation = model.explain()
    with row_threads():
        separation = find_separation(
            plain_matrix(schema, encoded), truth, classes, _SEPARATION_SECONDS
        )
    targets = labels.sample(None).as_given().targets
    identities = [source.text(name) for name in schema.of("identifier")]
    assessment = Assessment(
        model,
        performance,
        certificate,
        separation,
        find_suspects(answers, classes, schema, encoded.measures, explanation.far_rows),
        odds_ratios(model, encoded, targets, together) if len(classes) == 2 else [],
        [
            *findings.guessing(performance),
            *findings.leaks(schema, encoded, truth, list(explanation.importance)),
            *findings.rare_classes(truth, classes),
            *findings.repeats(comparable, identities, truth),
            *findings.structure(separation),
        ],
        validated.n_folds,
        answers,
    )
    advance(n_steps, n_steps)
    return assessment
