"""Fit one method to one problem, and remember the result."""

import time
import warnings
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.peers import Maker
from benchmarks.problems import Problem


def trial_key(problem: Problem, method: str) -> list[Any]:
    return [problem.table, problem.size, problem.damage, problem.split, method]


def run_trial(problem: Problem, make: Maker) -> list[float]:
    """Test error, log loss and processor seconds on one thread. Empty if the method cannot run."""
    X, y, test_X, test_y = problem.data()
    model = make(X, y)
    if model is None:
        return []
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        start = time.process_time()
        try:
            model.fit(X, y)
        except (ValueError, np.linalg.LinAlgError):
            if type(model).__module__.startswith("firmline"):
                raise
            return []
        seconds = time.process_time() - start
        chances = model.predict_proba(test_X)
    # One sure mistake by a forest should not make its mean infinite.
    log_loss = -np.log(np.maximum(chances[np.arange(len(test_y)), test_y], 1e-6)).mean()
    return [float(np.mean(chances.argmax(axis=1) != test_y)), float(log_loss), seconds]
