"""The exact all-pairs Mixup loss, as a function that PyTorch can differentiate."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from firmline._base import arguments
from firmline._base.errors import InputError
from firmline._objectives.base import Objective, Targets
from firmline._objectives.choice import all_pairs_objective
from firmline._objectives.mixing import Mixing, mixing_law


def all_pairs_mixup_loss(
    scores: Tensor,
    labels: Tensor,
    alpha: float = 1.0,
    *,
    mixing: Mixing | None = None,
    sample_weight: Tensor | None = None,
) -> Tensor:
    """The mean cross-entropy of all pairs of the batch, each mixed in every share.

    This is the loss that `firmline.MixupClassifier` minimises. It mixes scores, which is the
    same as mixing the inputs of a linear head. It is computed on the processor in double
    precision, and can be differentiated once. The cost is linear in the batch size for two
    classes, and quadratic for more.

    Parameters
    ----------
    scores : Tensor of shape (batch, classes), or (batch,) or (batch, 1) for log odds
        The head's output for the unmixed batch.
    labels : Tensor of shape (batch,)
        Class numbers.
    alpha, mixing
        As in `Mixup`.
    sample_weight : Tensor of shape (batch,), optional
        Weights act as repeated samples.

    Examples
    --------
    >>> all_pairs_mixup_loss(torch.zeros(4), torch.tensor([0, 0, 1, 1]))
    tensor(0.6931)
    """
    if scores.ndim not in (1, 2) or labels.shape != scores.shape[:1] or not scores.numel():
        raise InputError(
            "scores must have shape (batch, classes) or (batch,), and labels shape (batch,); "
            f"got {tuple(scores.shape)} and {tuple(labels.shape)}."
        )
    scores = scores.reshape(len(scores), -1)
    n_classes = max(scores.shape[1], 2)
    codes = _on_processor(labels)
    if not np.isin(codes, np.arange(n_classes)).all():
        raise InputError(f"labels must be class numbers from 0 to {n_classes - 1}.")
    weights = arguments.sample_weights(
        None if sample_weight is None else _on_processor(sample_weight), len(codes)
    )
    targets = Targets(codes.astype(int), weights / weights.sum(), n_classes)
    objective = all_pairs_objective(targets, mixing_law(alpha, mixing))
    return _Loss.apply(scores.diff() if scores.shape[1] == 2 else scores, objective)  # type: ignore[no-untyped-call]


def _on_processor(values: Tensor) -> np.ndarray:
    return values.detach().cpu().double().numpy()


class _Loss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: Tensor, objective: Objective) -> Tensor:
        values = _on_processor(scores)
        # Loss scaling relies on an overflow passing through as NaN.
        value, gradient = np.nan, np.full_like(values, np.nan)
        if np.isfinite(values).all():
            loss = objective.evaluate(values)
            value, gradient = loss.value, loss.gradient
        # Half precision would round the small gradients away before they are scaled up.
        like = scores.new_empty(0, dtype=torch.promote_types(scores.dtype, torch.float32))
        ctx.save_for_backward(like.new_tensor(gradient))
        return like.new_tensor(value)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor, None]:
        return outer * ctx.saved_tensors[0], None
