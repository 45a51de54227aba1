"""Transforms that mix each sample of a batch with another."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.data import default_collate

from firmline._estimators import parameters
from firmline._objectives.mixing import Mixing
from firmline.torch._draws import Draws, moved


class _PairTransform(nn.Module):
    def __init__(
        self,
        alpha: float = 1.0,
        num_classes: int | None = None,
        *,
        mixing: Mixing | None = None,
        per_sample: bool = False,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        self._law = parameters.mixing_law(alpha, mixing)
        self._draws = Draws(self._law, generator)
        self._per_sample = parameters.flag("per_sample", per_sample)
        self._num_classes = (
            None if num_classes is None else parameters.count("num_classes", num_classes)
        )

    def collate(self, samples: Sequence[Any]) -> tuple[Tensor, Tensor]:
        """Stack (input, target) pairs and mix them. Pass it as a loader's ``collate_fn``."""
        return self(*default_collate(list(samples)))

    def extra_repr(self) -> str:
        return f"{self._law}, num_classes={self._num_classes}, per_sample={self._per_sample}"

    def _pair_up(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each sample's partner, and λ and g(λ) for each sample or once for them all."""
        _check_batch(x, y)
        shares = self._draws.shares(len(x) if self._per_sample else 1, x.device)
        return self._draws.partners(len(x), x.device), *shares

    def _soft_targets(self, x: Tensor, y: Tensor, partners: Tensor, shares: Tensor) -> Tensor:
        is_whole = not (y.is_floating_point() or y.dtype == torch.bool)
        if is_whole and y.ndim in (2, x.ndim) and y.shape[1] == 1 and (self._num_classes or 1) > 1:
            y = y[:, 0]  # Class numbers, with an axis to spare.
        holds_indices = y.ndim == 1 or (y.ndim > 2 and y.ndim == x.ndim - 1)
        dtype = x.dtype if x.is_floating_point() else torch.get_default_dtype()
        if y.is_floating_point():
            if y.ndim == 1 and self._num_classes is not None:
                raise TypeError(
                    f"With num_classes, y holds class numbers, but its type is {y.dtype}. Pass "
                    "y.long(), or leave num_classes out to mix the values as they are."
                )
        elif holds_indices and self._num_classes is not None:
            y = _one_hot(y, self._num_classes).to(dtype)
        elif holds_indices and y.dtype != torch.bool:
            raise ValueError(
                "y holds class numbers, so num_classes is needed. Floating-point, one-hot and "
                "multi-label targets are mixed as they are."
            )
        elif is_whole and self._num_classes not in (None, y.shape[1]):
            raise ValueError(
                f"y has shape {tuple(y.shape)}, so it holds neither a class number for each sample "
                f"nor a column for each of the {self._num_classes} classes."
            )
        else:
            y = y.to(dtype)
        return _blend(y, partners, shares)

    def _swap(
        self, x: Tensor, y: Tensor, partners: Tensor, replaced: Tensor, shares: Tensor
    ) -> tuple[Tensor, Tensor]:
        if y.ndim > 2:
            return _paste(x, partners, replaced), _paste(y, partners, replaced)
        return _paste(x, partners, replaced), self._soft_targets(x, y, partners, shares)


class Mixup(_PairTransform):
    """Blend each sample with another one of the batch, and their targets likewise.

    Call it as ``x, targets = mixup(x, y)``. `x` has shape (batch, features) or (batch,
    channels, ...), with any number of further dimensions. Neither argument is changed, and
    the results stay on their devices.

    `y` holds class numbers, which become soft targets of shape (batch, num_classes). Targets
    that are floating-point or of shape (batch, labels) are mixed as they are. Targets of three
    or more dimensions, such as segmentation masks, hold a value for each position of `x`.

    It mixes whenever it is called, in evaluation mode too.

    Parameters
    ----------
    alpha : float, default=1.0
        The sample's own share λ is drawn from Beta(alpha, alpha). 0 mixes nothing.
    num_classes : int, optional
        Needed only to turn class numbers into soft targets.
    mixing : firmline.Mixing, optional
        Any other law of λ, and map from λ to the input's share, in place of `alpha`.
    per_sample : bool, default=False
        Draw for each sample, instead of once for the batch.
    generator : torch.Generator, optional
        The source of the draws. In a loader's workers it is combined with the worker's seed.

    Examples
    --------
    >>> x, targets = Mixup(alpha=1.0, num_classes=10)(torch.rand(4, 3, 8, 8), torch.arange(4))
    >>> tuple(targets.shape)
    (4, 10)
    """

    def forward(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        partners, label_shares, input_shares = self._pair_up(x, y)
        if not (x.is_floating_point() or x.is_complex()):
            raise TypeError(f"Mixup blends values, which {x.dtype} cannot hold. Pass x.float().")
        return _blend(x, partners, input_shares), self._soft_targets(x, y, partners, label_shares)


class CutMix(_PairTransform):
    """Replace one box of each sample with the same box of another.

    The box spans all channels. It has a uniformly drawn centre and covers the share 1 - λ of
    the positions before it is clipped at the edges. The targets are mixed by the share that
    was really replaced. Targets with a value for each position have the same box replaced,
    and keep their type. The arguments are those of `Mixup`.
    """

    def forward(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        partners, _, input_shares = self._pair_up(x, y)
        sizes, count = _positions(x), len(input_shares)
        side = (1 - input_shares[:, None]) ** (1 / len(sizes))
        centres = self._draws.uniform((len(sizes), count, 1), x.device)
        box = volume = torch.ones(count, dtype=torch.int32, device=x.device)
        for axis, size in enumerate(sizes):
            places = torch.arange(0.5, size, device=x.device, dtype=torch.float32) / size
            span = ((places - centres[axis]).abs() < side / 2).int()
            box = box[..., None] * span.view(count, *[1] * axis, size)
            volume = volume * span.sum(dim=1)
        return self._swap(x, y, partners, box, 1 - volume / math.prod(sizes))


class MaskMixup(_PairTransform):
    """Keep each position of a sample with probability λ, and take the rest from another.

    A position is a feature of a vector, or a time step, pixel or voxel with all its channels.
    Every sample gets a mask of its own, and the targets are mixed by λ. Oh and Yun (2023) show
    that this distorts the decision boundary. The arguments are those of `Mixup`.
    """

    def forward(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        partners, label_shares, input_shares = self._pair_up(x, y)
        chances = self._draws.uniform((len(x), *_positions(x)), x.device)
        replaced = chances >= _by_sample(input_shares, chances)
        return self._swap(x, y, partners, replaced, label_shares)


def _positions(x: Tensor) -> tuple[int, ...]:
    return tuple(x.shape[1:] if x.ndim == 2 else x.shape[2:])


def _check_batch(x: Tensor, y: Tensor) -> None:
    if not (isinstance(x, Tensor) and isinstance(y, Tensor)):
        raise TypeError(f"x and y must be tensors; got {type(x).__name__} and {type(y).__name__}.")
    shapes = f"x has shape {tuple(x.shape)} and y has shape {tuple(y.shape)}"
    if x.ndim < 2 or y.ndim < 1 or len(x) != len(y) or not math.prod(x.shape[1:]):
        raise ValueError(
            f"x and y must be batches of the same length, with features, but {shapes}."
        )
    positions = _positions(x)
    if y.ndim > 2 and (y.shape[-len(positions) :] != positions or y.ndim > len(positions) + 2):
        raise ValueError(
            f"Targets of three or more dimensions must end in x's positions, but {shapes}."
        )


def _one_hot(y: Tensor, num_classes: int) -> Tensor:
    try:
        return nn.functional.one_hot(y.long(), num_classes).movedim(-1, 1)
    except RuntimeError as error:
        raise ValueError(f"y must hold class numbers from 0 to {num_classes - 1}.") from error


def _by_sample(shares: Tensor, like: Tensor) -> Tensor:
    return moved(shares, like.device).view(-1, *[1] * (like.ndim - 1))


def _blend(values: Tensor, partners: Tensor, shares: Tensor) -> Tensor:
    others = values.index_select(0, moved(partners, values.device))
    return others.lerp_(values, _by_sample(shares, values).to(values.dtype))


def _paste(values: Tensor, partners: Tensor, replaced: Tensor) -> Tensor:
    """`replaced` is 1 at the positions that come from the partner, and 0 elsewhere."""
    replaced = moved(replaced, values.device)
    replaced = replaced[:, None] if values.ndim > replaced.ndim else replaced
    others = values.index_select(0, moved(partners, values.device))
    if values.dtype != torch.float32 or values.requires_grad or not values.is_cpu:
        return torch.where(replaced > 0, others, values)
    # Arithmetic is ten times as fast as `where`. On the bits it is exact even for NaN.
    own, changes = values.view(torch.int32), others.view(torch.int32)
    torch.addcmul(own, changes.sub_(own), replaced.int(), out=changes)
    return others
