"""FirmClassifier against its peers on small training sets, clean and damaged."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from benchmarks.common import Settings, duration, print_table
from benchmarks.peers import PEERS, Maker
from benchmarks.problems import DAMAGES, Problem, problems
from benchmarks.trials import run_trial, trial_key
from benchmarks.variants import LANDMARKS, BoundedNetwork, BoundedTrees, variant
from firmline import FirmClassifier
from firmline._experiments.journal import Journal
from firmline._learners.curves import NO_AVERAGING, CurveRecipe
from firmline._learners.mixup_family import MixupFamily

ERROR, LOG_LOSS, SECONDS = range(3)
OURS = "FirmClassifier"


def _variant(**changes: Any) -> Maker:
    model = variant(**changes)
    return lambda X, y: model()


def _curves(**changes: Any) -> Maker:
    return _variant(curves=replace(CurveRecipe(), **changes))


def _families(change: Callable[[Any], Any], **changes: Any) -> Maker:
    """`change` maps each family to another, or to False to leave it out."""
    learners = tuple(dict.fromkeys(filter(None, map(change, CurveRecipe().learners))))
    return _curves(learners=learners, **changes)


ABLATIONS: dict[str, Maker] = {
    "no interactions": lambda X, y: FirmClassifier(interactions=False),
    "no discriminant fits": _families(lambda f: isinstance(f, MixupFamily) and f),
    "best curves, no averaging": _families(
        lambda f: replace(f, temperature=NO_AVERAGING), temperature=NO_AVERAGING
    ),
    "far rows kept": _variant(drops_far_rows=False),
    "bounded loss in the trees and the network": _variant(
        joint=(BoundedTrees(), BoundedNetwork(), LANDMARKS)
    ),
    "RobuCoP alone": lambda X, y: FirmClassifier(method="robucop"),
    "BaLaBoost alone": lambda X, y: FirmClassifier(method="balaboost"),
    "Mixup alone, unclipped": lambda X, y: FirmClassifier(method="mixup"),
}
METHODS = {OURS: lambda X, y: FirmClassifier(), **PEERS, **ABLATIONS}


class _Results:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    def of(self, method: str, chosen: Sequence[Problem]) -> np.ndarray:
        """A row per problem, of NaN where the method cannot run."""
        rows = [
            self._journal.recall(trial_key(p, method), partial(run_trial, p, METHODS[method]))
            for p in chosen
        ]
        return np.array([row or [np.nan] * 3 for row in rows])


def run(settings: Settings) -> None:
    if settings.tables is None:
        print("\nPass --tables to run the accuracy benchmark.")
        return
    results = _Results(settings.journal)
    every = list(problems(settings.tables, range(5)))
    headline = [p for p in every if p.size == 100 and p.n_classes == 2]
    n_tables = len({p.table for p in headline})
    print_table(
        f"{n_tables} two-class tables at 100 rows: mean error in %, and (ours ÷ it ± paired s.e.)",
        ["method", *DAMAGES, "log loss, clean", "time"],
        (_against(results, method, headline) for method in [OURS, *PEERS]),
    )
    print_table(
        "The same problems, with one part of the method changed",
        ["method", *DAMAGES, "log loss, clean", "time"],
        (_against(results, method, headline) for method in ABLATIONS),
    )
    for peer in PEERS if settings.every_peer else ["baseline", "ranks"]:
        print_table(
            f"Every group and size: ours ÷ {peer}, as error / log loss",
            ["group", "rows", "tables", *DAMAGES, "time"],
            _by_group(results, peer, every),
        )
    print_table(
        "Each table, over all sizes and kinds of damage: mean error in %, and wins-ties-losses",
        [
            "table",
            "ours",
            "baseline",
            "against baseline",
            "ranks",
            "against ranks",
            "time ÷ baseline",
        ],
        _by_table(results, every),
    )


def _against(results: _Results, method: str, chosen: list[Problem]) -> list[str]:
    ours, theirs = results.of(OURS, chosen), results.of(method, chosen)
    runs = ~np.isnan(theirs[:, ERROR])
    damages = np.array([p.damage for p in chosen])

    def cell(damage: str, measure: int, form: Callable[[float], str]) -> str:
        mine, other = (part[runs & (damages == damage), measure] for part in (ours, theirs))
        if method == OURS:
            return form(mine.mean())
        error = np.std(mine - other, ddof=1) / np.sqrt(len(mine)) / other.mean()
        return f"{form(other.mean())} ({mine.mean() / other.mean():.3f} ± {error:.3f})"

    n_tables = len({p.table for p, ran in zip(chosen, runs, strict=True) if ran})
    return [
        method if runs.all() else f"{method} ({n_tables} tables)",
        *(cell(damage, ERROR, lambda mean: f"{100 * mean:.1f}") for damage in DAMAGES),
        cell("clean", LOG_LOSS, "{:.3f}".format),
        duration(_geometric_mean(theirs[runs, SECONDS])),
    ]


def _by_group(results: _Results, peer: str, every: list[Problem]) -> Iterator[list[object]]:
    for group, size in sorted({(p.group, p.size) for p in every}, key=_natural_order):
        chosen = [p for p in every if (p.group, p.size) == (group, size)]
        ours, theirs = results.of(OURS, chosen), results.of(peer, chosen)
        runs = ~np.isnan(theirs[:, ERROR])
        if runs.any():
            masks = (runs & np.array([p.damage == d for p in chosen]) for d in DAMAGES)
            ratios = (ours[mask].mean(axis=0) / theirs[mask].mean(axis=0) for mask in masks)
            cells = [f"{ratio[ERROR]:.2f} / {ratio[LOG_LOSS]:.2f}" for ratio in ratios]
            time = _geometric_mean(ours[runs, SECONDS] / theirs[runs, SECONDS])
            yield [group, size, len({p.table for p in chosen}), *cells, f"{time:.2f}"]


def _by_table(results: _Results, every: list[Problem]) -> Iterator[list[str]]:
    tables = {
        table: [p for p in every if p.table == table] for table in sorted({p.table for p in every})
    }
    for table, chosen in {**tables, "all": every}.items():
        ours = results.of(OURS, chosen)
        row = [table, f"{100 * ours[:, ERROR].mean():.1f}"]
        for peer in ("baseline", "ranks"):
            errors = results.of(peer, chosen)[:, ERROR]
            signs = np.sign(ours[:, ERROR] - errors)
            row += [
                f"{100 * errors.mean():.1f}",
                "-".join(str((signs == s).sum()) for s in (-1, 0, 1)),
            ]
        times = ours[:, SECONDS] / results.of("baseline", chosen)[:, SECONDS]
        yield [*row, f"{_geometric_mean(times):.2f}"]


def _natural_order(entry: tuple[str, int | str]) -> tuple[str, bool, int]:
    group, size = entry
    return group, isinstance(size, str), int(str(size).split()[0])


def _geometric_mean(values: np.ndarray) -> float:
    return float(np.exp(np.log(values).mean()))
