"""How far each input lies from a model's decision boundary."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from firmline._estimators import parameters

Model = Callable[[Tensor], Tensor]

# The search over the radius ends when its two ends are this close.
_RESOLUTION = 1.004
_MOST_ROUNDS = 40
_MOST_DOUBLINGS = 12


def boundary_distance(
    model: Model,
    x: Tensor,
    *,
    max_distance: float = math.inf,
    steps: int = 20,
    batch_size: int = 256,
) -> Tensor:
    """The L2 size of the smallest change found that alters the prediction for each input.

    Projected gradient descent looks for another prediction within a ball, and a search over
    the radius finds the smallest ball where it succeeds. It aims at the class that is nearest
    when the model is linearised. Each distance belongs to a change that really altered the
    prediction, so the true distance is no greater. On a linear model it is within 1% of exact.

    Parameters
    ----------
    model : callable
        Maps a batch to scores of shape (batch, classes), or to log odds of shape (batch,) or
        (batch, 1). A module is run in evaluation mode, and left as it was.
    x : Tensor of shape (batch, ...)
    max_distance : float, optional
        Look no farther than this.
    steps : int, default=20
        The most steps of descent at each radius.
    batch_size : int, default=256
        How many inputs go through the model at once.

    Returns
    -------
    Tensor of shape (batch,)
        Infinity marks an input for which no such change was found.
    """
    if x.ndim < 2 or not x.is_floating_point():
        raise ValueError(
            "x must be a floating-point batch of at least two dimensions; "
            f"got {x.dtype} of shape {tuple(x.shape)}."
        )
    if not max_distance > 0:
        raise ValueError(f"max_distance must be above 0; got {max_distance!r}.")
    steps, batch_size = parameters.count("steps", steps), parameters.count("batch_size", batch_size)
    if not len(x):
        return x.new_empty(0)
    with _evaluating(model), torch.inference_mode(False), torch.enable_grad():
        batches = x.detach().clone().split(batch_size)
        return torch.cat([_Search(model, batch, steps).run(max_distance) for batch in batches])


@contextmanager
def _evaluating(model: Model) -> Iterator[None]:
    modes = (
        {part: part.training for part in model.modules()} if isinstance(model, nn.Module) else {}
    )
    try:
        if isinstance(model, nn.Module):
            model.eval()
        yield
    finally:
        for part, mode in modes.items():
            part.training = mode


class _Search:
    """One batch. Inputs and changes are flat here, and in at least single precision."""

    def __init__(self, model: Model, x: Tensor, steps: int) -> None:
        self._model, self._like, self._steps = model, x, steps
        self._x = x.flatten(1).to(torch.promote_types(x.dtype, torch.float32))

    def run(self, max_distance: float) -> Tensor:
        guess, changes = self._linearise()
        limit = (guess * 2**_MOST_DOUBLINGS).clamp(max=max_distance)
        radius = torch.minimum(guess * math.sqrt(_RESOLUTION), limit)
        failed, found = torch.zeros_like(radius), torch.full_like(radius, math.inf)
        rows = radius.isfinite().nonzero()[:, 0]
        for _ in range(_MOST_ROUNDS):
            if not len(rows):
                break
            changes[rows], is_across = self._descend(rows, changes[rows], radius[rows])
            found[rows] = torch.where(is_across, changes[rows].norm(dim=1), found[rows])
            failed[rows] = torch.where(is_across, failed[rows], radius[rows])
            inwards = torch.where(failed > 0, (failed * found).sqrt(), found / 2)
            radius = torch.where(found.isfinite(), inwards, torch.minimum(2 * failed, limit))
            rows = rows[((found > _RESOLUTION * failed) & (failed < limit))[rows]]
        return found

    def _scores(self, points: Tensor) -> Tensor:
        scores = self._model(points.to(self._like.dtype).view(-1, *self._like.shape[1:]))
        if (
            not isinstance(scores, Tensor)
            or scores.ndim not in (1, 2)
            or len(scores) != len(points)
        ):
            raise ValueError(
                "The model must return a tensor of shape (batch, classes) or (batch,)."
            )
        scores = scores.reshape(len(points), -1).to(points.dtype)
        return torch.cat([torch.zeros_like(scores), scores], 1) if scores.shape[1] == 1 else scores

    def _linearise(self) -> tuple[Tensor, Tensor]:
        """Choose each input's rival class. Return its distance and direction, to first order."""
        points = self._x.clone().requires_grad_()
        scores = self._scores(points)
        self._predicted = scores.argmax(dim=1)
        self._rivals = self._predicted.clone()
        leads = scores.gather(1, self._predicted[:, None]) - scores
        nearest, directions = torch.full_like(self._x[:, 0], math.inf), torch.zeros_like(self._x)
        for rival, lead in enumerate(leads.unbind(1)):
            slope = _gradient(lead, points, keep_graph=True)
            distance = lead.detach() / slope.norm(dim=1)
            is_nearer = distance < nearest
            nearest = torch.where(is_nearer, distance, nearest)
            directions[is_nearer], self._rivals[is_nearer] = -slope[is_nearer], rival
        # A smaller change than this could be lost in rounding.
        least = torch.finfo(self._x.dtype).eps * (self._x.abs().amax(dim=1) + 1e-12)
        return torch.maximum(nearest, least), directions

    def _descend(self, rows: Tensor, start: Tensor, radius: Tensor) -> tuple[Tensor, Tensor]:
        """Changes within the radius, and whether each alters the prediction."""
        changes = _unit(start) * radius[:, None]
        is_across = torch.zeros_like(rows, dtype=torch.bool)
        going = torch.arange(len(rows), device=rows.device)
        for step in range(self._steps + 1):
            points = (self._x[rows[going]] + changes[going]).requires_grad_()
            scores, predicted = self._scores(points), self._predicted[rows[going]]
            crossed = (scores.argmax(dim=1) != predicted) & ~scores.isnan().any(dim=1)
            is_across[going] = crossed
            if step == self._steps or crossed.all():
                break
            pair = torch.stack([self._rivals[rows[going]], predicted], dim=1)
            slopes = _gradient(scores.gather(1, pair).diff(), points)[~crossed]
            going = going[~crossed]
            # Long steps first, to travel round the ball, and short ones to settle.
            reach = radius[going, None]
            stepped = changes[going] - (1 - step / self._steps) * reach * _unit(slopes)
            changes[going] = stepped * (reach / stepped.norm(dim=1, keepdim=True)).clamp(max=1)
        return changes, is_across


def _gradient(values: Tensor, points: Tensor, *, keep_graph: bool = False) -> Tensor:
    if not values.requires_grad:
        raise ValueError("The model's scores carry no gradient. Do not detach them.")
    return torch.autograd.grad(
        values.sum(), points, retain_graph=keep_graph, materialize_grads=True
    )[0]


def _unit(vectors: Tensor) -> Tensor:
    return nn.functional.normalize(vectors, dim=1, eps=torch.finfo(vectors.dtype).tiny)
