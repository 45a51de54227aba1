"""Tables and models that every export must match."""

from functools import cache

import numpy as np
import pandas as pd

from firmline import FirmClassifier
from tests.support import tangled

SITE, NAME = """=1+1"; DROP TABLE 't' --""", """it's a "site"; [x] v_1 @"""


def awkward(n_rows, n_classes=2, seed=0):
    """Dates, truths, gaps, and a name and levels that could pass for code."""
    frame, y, _ = tangled(n_rows, n_classes, seed)
    generator = np.random.default_rng(seed)
    sites = frame.pop("site").map({"east": "Éast Side", "west": SITE, "hill": None})
    minutes = generator.integers(10**6, size=n_rows) + 300_000 * (y == 1)
    frame[NAME], frame["smoker"] = sites, generator.random(n_rows) < 0.3 + 0.2 * (y == 1)
    frame["seen"] = (pd.Timestamp("2019-01-01") + pd.to_timedelta(minutes, "min")).where(
        minutes % 9 > 0
    )
    frame["sex"] = generator.choice(["f", "m"], n_rows)
    return frame, np.array(["no", "=it's", "other"])[y]


@cache
def awkward_model(n_classes=2, **settings):
    return FirmClassifier(**settings).fit(*awkward(400, n_classes))


def new_rows():
    """With new levels, other spellings, wild values, and a row of nothing but gaps."""
    frame = awkward(60, seed=1)[0].astype({"visits": float, "smoker": object})
    frame.loc[0:2, NAME] = ["moon", " éast side ", "NA"]
    frame.loc[3:4, "sex"] = ["x", "F"]
    frame.loc[5:6, "dose"] = [1e200, -1e9]
    frame.loc[7] = None
    return frame
