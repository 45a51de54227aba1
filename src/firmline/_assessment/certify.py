"""Train a model, and bound its true error."""

import warnings
from numbers import Real
from typing import Any, Literal

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import _safe_indexing, check_random_state

from firmline._assessment.bounds import clopper_pearson, error_bound, group_means
from firmline._assessment.certificate import Certificate
from firmline._assessment.copies import copy_groups, table_rows
from firmline._assessment.pac_bayes import certify_pac_bayes
from firmline._estimators.firm import FirmClassifier
from firmline._estimators.validation import LoneRowWarning, check_labels
from firmline._features.categories import level_keys
from firmline._features.source import Source, as_source, require_in_memory
from firmline._types import Integers
from firmline._wording import percent

# Above this share of copies, the rows cannot pass for independent.
_MANY_COPIES = 0.15


def certify(
    X: Any,
    y: Any,
    delta: float = 0.05,
    method: Literal["holdout", "pac-bayes"] = "holdout",
    *,
    estimator: Any = None,
    groups: Any = None,
    unlabelled: Any = None,
    test_size: float = 0.3,
    random_state: int | np.random.RandomState | None = 0,
) -> Certificate:
    """Train a model, and bound the error that it will make on new rows like these.

    The bound assumes only that the rows, or their groups, are independent draws from the same
    source as the new ones. It is void if X was selected, scaled or filled in by looking at
    these rows, or if you keep the best of several certificates.

    Parameters
    ----------
    X : data frame, array or sparse matrix
    y : array of shape (n_samples,)
    delta : float, default=0.05
        The chance that the bound may be wrong.
    method : "holdout" or "pac-bayes", default="holdout"
        "holdout" tests the model on rows it has never seen. It takes any estimator and is
        usually the tighter. "pac-bayes" bounds a `RobuCoPClassifier` through its posterior,
        and needs numbers and two classes.
    estimator : classifier, optional
        For "holdout": what to fit, with any preprocessing inside it as a pipeline. The
        default is ``FirmClassifier()``.
    groups : array of shape (n_samples,), optional
        Rows with the same value are dependent, such as one patient's. The bound is then on
        the mean error rate of a new group.
    unlabelled : like X, optional
        More independent rows from the same source, none of them in X. With them "holdout"
        covers a refit on all of X, and "pac-bayes" is usually tighter.
    test_size : float, default=0.3
        For "holdout": the share of the rows, or groups, to test on.
    random_state : int, RandomState or None, default=0
        Decides which rows are set aside.

    Returns
    -------
    Certificate

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from firmline import certify
    >>> certificate = certify(*load_breast_cancer(return_X_y=True))
    >>> certificate.error_bound < 0.1
    True
    """
    for name, share in (("delta", delta), ("test_size", test_size)):
        if not isinstance(share, Real) or not 0 < float(share) < 1:
            raise ValueError(f"{name} must be a number between 0 and 1; got {share!r}.")
    if method not in ("holdout", "pac-bayes"):
        raise ValueError(f"method must be 'holdout' or 'pac-bayes'; got {method!r}.")
    require_in_memory(X)
    require_in_memory(unlabelled)
    n_rows = _n_rows(X)
    labels = check_labels(y, n_rows, None, None)
    classes, truth = labels.classes, labels.codes
    if method == "pac-bayes" and len(classes) > 2:
        raise ValueError(
            f"The PAC-Bayes bound covers two classes, and y has {len(classes)}. "
            "Use method='holdout', which covers any number."
        )
    if method == "pac-bayes" and estimator is not None:
        raise ValueError("method='pac-bayes' fits its own model. Use 'holdout' for an estimator.")

    numbers = np.arange(n_rows) if groups is None else number_groups(groups, n_rows)
    copies = _many_copies(X, truth) if groups is None else None
    if numbers.max() == 0:
        raise ValueError("All the rows are in one group, and a certificate needs at least two.")
    # The split must not look at the labels, so it is not stratified.
    ranks = check_random_state(random_state).permutation(numbers.max() + 1)[numbers]
    if method == "pac-bayes":
        return certify_pac_bayes(X, classes, truth, ranks, copies, delta, unlabelled)
    estimator = FirmClassifier() if estimator is None else estimator
    n_tested = int(np.clip(round(test_size * (ranks.max() + 1)), 1, ranks.max()))
    named = y if hasattr(y, "name") else classes[truth]
    return _certify_holdout(estimator, X, named, truth, ranks, copies, n_tested, delta, unlabelled)


def number_groups(groups: Any, n_rows: int) -> Integers:
    """Number the groups from 0. A row with no group is a group by itself."""
    values = np.asarray(groups, dtype=object)
    if values.shape != (n_rows,):
        raise ValueError(f"groups has shape {values.shape}, but X has {n_rows} rows.")
    source = as_source(values[:, None])
    keys = level_keys(source.text(source.names[0]), exact_case=True)
    is_gap = (keys == "").to_numpy()
    ranks = np.where(is_gap, n_rows + 1 + np.arange(n_rows), keys.rank("dense").to_numpy())
    return np.unique(ranks, return_inverse=True)[1]


def _certify_holdout(
    estimator: Any,
    X: Any,
    y: Any,
    truth: Integers,
    ranks: Integers,
    copies: Integers | None,
    n_tested: int,
    delta: float,
    unlabelled: Any,
) -> Certificate:
    training, tested = np.flatnonzero(ranks >= n_tested), np.flatnonzero(ranks < n_tested)
    guessing_error = float(1 - np.bincount(truth).max() / len(truth))
    if len(np.unique(truth[training])) < 2:
        return Certificate(
            clone(estimator).fit(X, y), 1.0, delta, "holdout", 0, None, guessing_error
        )

    with warnings.catch_warnings():
        # The split is ours, so what it does to a small class is not the caller's to fix.
        warnings.simplefilter("ignore", LoneRowWarning)
        warnings.filterwarnings("ignore", ".*that training did not")
        model = clone(estimator).fit(_take(X, training), _take(y, training))
        mistakes = 1.0 * (model.predict(_take(X, tested)) != np.asarray(y)[tested])
    test_delta = delta if unlabelled is None else delta / 2
    bound = error_bound(mistakes, ranks[tested], test_delta)
    if copies is not None:
        # The larger of the two holds whether equal rows are copies or separate cases.
        is_new = ~np.isin(copies[tested], copies[training])
        n_tested = len(np.unique(copies[tested][is_new]))
        on_new = (
            error_bound(mistakes[is_new], copies[tested][is_new], test_delta) if n_tested else 1
        )
        bound = max(bound, float(on_new))
    disagreement = None
    if unlabelled is not None:
        tested_model, model = model, clone(estimator).fit(X, y)
        differs = tested_model.predict(unlabelled) != model.predict(unlabelled)
        disagreement = clopper_pearson(int(differs.sum()), len(differs), delta / 2)
        bound = min(bound + disagreement, 1.0)
    seen = float(group_means(mistakes, ranks[tested]).mean())
    return Certificate(model, bound, delta, "holdout", n_tested, seen, guessing_error, disagreement)


def _many_copies(X: Any, truth: Integers) -> Integers | None:
    """Numbers that the copies of a row share, if there are too many copies to ignore."""
    rows = table_rows(X)
    copies = np.arange(len(truth)) if rows is None else copy_groups(rows, truth)
    share = 1 - (copies.max() + 1) / len(truth)
    if share <= _MANY_COPIES:
        return None
    warnings.warn(
        f"{percent(share)} of the rows are duplicates of other rows, so they may not be "
        "independent, and the bound was widened to allow for that. Remove them or pass groups; "
        "if they really are separate cases, pass groups=range(len(y)).",
        UserWarning,
        stacklevel=3,
    )
    return copies


def _n_rows(X: Any) -> int:
    if isinstance(X, Source):
        return X.n_rows
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def _take(table: Any, rows: Integers) -> Any:
    if isinstance(table, Source):
        return table.take(rows)
    # Despite its name, _safe_indexing is in scikit-learn's documented API.
    return _safe_indexing(table.tocsr() if sparse.issparse(table) else table, rows)
