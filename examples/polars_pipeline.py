"""From a Polars query to a scored table, with dates, categories and gaps left as they are."""

from datetime import date

import numpy as np
import polars as pl
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from firmline import FirmClassifier


def simulated_accounts(n_rows=400):
    """Accounts that open many tickets for their age tend to leave, and more so on a trial."""
    generator = np.random.default_rng(0)
    days, tickets = generator.integers(30, 1000, n_rows), generator.poisson(4, n_rows)
    plan = generator.choice(["trial", "basic", "team"], n_rows)
    risk = 3 * np.log((1 + tickets) / days * 100) + 2 * (plan == "trial") - 1
    return pl.DataFrame(
        {
            "account_id": range(n_rows),
            "joined": np.datetime64("2025-01-01") - days,
            "plan": pl.Series(plan, dtype=pl.Categorical),
            "tickets": tickets,
            "seats": pl.Series(generator.integers(1, 50, n_rows)).scatter(
                range(0, n_rows, 9), None
            ),
            "left": risk + generator.logistic(size=n_rows) > 0,
        }
    )


def with_ticket_rate(accounts):
    """firmline adds up one curve per column, so a ratio of two columns is worth making."""
    age = (date(2025, 1, 1) - pl.col("joined")).dt.total_days()
    return accounts.with_columns(tickets_per_year=365 * pl.col("tickets") / age)


accounts = simulated_accounts()
known, new = accounts[:300], accounts[300:].drop("left")
features, labels = known.drop("left"), known["left"]

pipeline = make_pipeline(FunctionTransformer(with_ticket_rate), FirmClassifier())
accuracy = cross_val_score(pipeline, features, labels, cv=3).mean()
print(f"Cross-validated accuracy: {accuracy:.0%}")

pipeline.fit(features, labels)
print(pipeline[-1].column_types_)
scored = new.with_columns(risk=pipeline.predict_proba(new)[:, 1]).sort("risk", descending=True)
print(scored.head(5))
