"""The PyTorch transforms against a bare blend with the rolled batch."""

from functools import partial

import torch

from benchmarks.common import Settings, duration, median_seconds, print_table
from firmline.torch import CutMix, MaskMixup, Mixup


def run(settings: Settings) -> None:
    x, y, shares = torch.rand(256, 3, 32, 32), torch.arange(256) % 10, torch.rand(256, 1, 1, 1)
    runs = {"lerp": lambda: torch.lerp(x, x.roll(1, 0), shares)} | {
        transform.__name__: partial(transform(num_classes=10, per_sample=True), x, y)
        for transform in (Mixup, CutMix, MaskMixup)
    }
    times = median_seconds(runs, 3 * settings.repeats)
    print_table(
        "A batch of 256 × 3 × 32 × 32, with a draw for each sample",
        ["transform", "time", "÷ lerp"],
        ([name, duration(time), f"{time / times['lerp']:.2f}"] for name, time in times.items()),
    )
