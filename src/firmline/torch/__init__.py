"""Mixup and its relatives for PyTorch training loops."""

from firmline._base.extras import require_extra

require_extra("torch", "firmline.torch")

from firmline.torch._boundary import boundary_distance  # noqa: E402
from firmline.torch._loss import all_pairs_mixup_loss  # noqa: E402
from firmline.torch._transforms import CutMix, MaskMixup, Mixup  # noqa: E402

__all__ = ["CutMix", "MaskMixup", "Mixup", "all_pairs_mixup_loss", "boundary_distance"]
