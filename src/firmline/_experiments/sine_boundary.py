"""A small network on two classes whose best boundary is a sine."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from firmline._base.types import Floats, Integers
from firmline._experiments.figures import COLOURS, panels, shared_legend
from firmline._experiments.run import Outcome, Run, mean_and_error
from firmline.torch import MaskMixup, Mixup

_TRANSFORMS = {"ERM": None, "Mixup": Mixup, "masking": MaskMixup}
_NOISE_SIZES = (0.5, 0.1)
_POINTS, _UNITS, _EPOCHS = 500, 500, 1500
_ACROSS, _UP = np.linspace(-np.pi, np.pi, 101), np.linspace(-2.5, 2.5, 501)


def sine_boundary(run: Run) -> Outcome:
    n_draws = 20 if run.full else 3
    settings = list(product(_NOISE_SIZES, _TRANSFORMS))
    keys: list[list[Any]] = [[*setting, draw] for setting in settings for draw in range(n_draws)]
    results = iter(run.trials([(key, partial(_trial, run.seed, *key)) for key in keys]))

    figure, grid = panels(len(_NOISE_SIZES), len(_TRANSFORMS), sharex=True, sharey=True)
    rows, summary = [], []
    for axes, (noise, method) in zip(grid.flat, settings, strict=True):
        own = [next(results) for _ in range(n_draws)]
        row: dict[str, Any] = {"noise": noise, "method": method, "draws": n_draws}
        for name in ("sine_kept", "distance", "error"):
            row[name], row[f"{name}_standard_error"] = mean_and_error(
                np.array([r[name] for r in own])
            )
        rows.append(row)
        text = f"keeps {row['sine_kept']:.0%} of the sine"
        summary.append(
            (f"Noise {noise:g}, {method}", f"{text}, and lies {row['distance']:.2f} from it")
        )

        X, y = _sample(_POINTS, noise, np.random.default_rng([run.seed, 0]))
        for label, (marker, grey) in enumerate((("x", "0.55"), ("o", "0.75"))):
            axes.scatter(*X[y == label].T, s=7, marker=marker, color=grey, linewidths=0.6)
        for draw, result in enumerate(own):
            style = {"lw": 0.6, "alpha": 0.25} if draw else {"lw": 2, "label": method}
            axes.plot(_ACROSS, result["heights"], color=COLOURS[method], **style)
        axes.plot(_ACROSS, _sine(_ACROSS), "k:", label="best boundary")
        axes.set(title=f"{method}, noise {noise:g}: {text}", ylim=_UP[[0, -1]])
    figure.suptitle(f"Boundaries from {n_draws} draws. The bold one belongs to the points shown.")
    shared_legend(figure)
    return Outcome(figure, rows, summary)


def _sine(across: Floats) -> Floats:
    return 0.5 * np.sin(2 * across)


def _sample(n: int, noise: float, generator: np.random.Generator) -> tuple[Floats, Integers]:
    y, across = generator.integers(2, size=n), generator.uniform(-np.pi, np.pi, n)
    return np.c_[across, 2 * y - 1 + _sine(across) + noise * generator.standard_normal(n)], y


def _trial(seed: int, noise: float, method: str, draw: int) -> dict[str, Any]:
    generator = np.random.default_rng([seed, draw])
    training, (X, y) = (_sample(n, noise, generator) for n in (_POINTS, 20_000))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(int(generator.integers(2**62)))
        network = _train(method, *(torch.tensor(part, dtype=torch.float32) for part in training))

    def predict(points: Floats) -> np.ndarray:
        return network(torch.tensor(points, dtype=torch.float32))[:, 0].numpy() > 0

    below = [np.mean(~predict(np.c_[np.full(len(_UP), across), _UP])) for across in _ACROSS]
    heights = _UP[0] + np.ptp(_UP) * np.array(below)
    # A tilt is fitted too, so that a straight boundary counts as none of the sine.
    shapes = np.c_[_sine(_ACROSS), _ACROSS, np.ones_like(_ACROSS)]
    return {
        "heights": heights.round(4).tolist(),
        "sine_kept": float(np.linalg.lstsq(shapes, heights)[0][0]),
        "distance": float(np.sqrt(np.mean((heights - _sine(_ACROSS)) ** 2))),
        "error": float(np.mean(predict(X) != y)),
    }


def _train(method: str, X: Tensor, y: Tensor) -> nn.Module:
    network = nn.Sequential(nn.Linear(2, _UNITS), nn.ReLU(), nn.Linear(_UNITS, 1))
    optimiser = torch.optim.Adam(network.parameters(), lr=0.001)
    kind = _TRANSFORMS[method]
    transform = kind and kind(alpha=1.0, per_sample=True)
    for _ in range(_EPOCHS):
        inputs, targets = (X, y) if transform is None else transform(X, y)
        optimiser.zero_grad()
        loss = nn.functional.binary_cross_entropy_with_logits(network(inputs)[:, 0], targets)
        loss.backward()
        optimiser.step()
    return network.requires_grad_(False)
