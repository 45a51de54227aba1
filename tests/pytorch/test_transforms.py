import pickle

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from torch.testing import assert_close
from torch.utils.data import DataLoader, TensorDataset

from firmline import Mixing
from firmline.torch import CutMix, MaskMixup, Mixup

every_transform = pytest.mark.parametrize("kind", [Mixup, CutMix, MaskMixup])
shapes = st.lists(st.integers(1, 6), min_size=1, max_size=4)


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def numbered(n, *shape):
    """Every value of sample i is i, and so is its class."""
    y = torch.arange(n)
    return y.double().view(n, *[1] * len(shape)).expand(n, *shape).clone(), y


@pytest.mark.parametrize("kind", [Mixup, CutMix])
@given(st.integers(1, 5), shapes, st.booleans(), st.integers(0, 99))
def test_the_targets_weigh_what_each_sample_really_holds(kind, n, shape, per_sample, seed):
    x, y = numbered(n, *shape)
    mixed, targets = kind(1.0, n, per_sample=per_sample, generator=seeded(seed))(x, y)
    assert mixed.shape == x.shape
    assert_close(targets.sum(dim=1), torch.ones(n).double())
    assert_close(mixed.flatten(1).mean(dim=1), targets @ y.double(), atol=1e-5, rtol=0)


@given(shapes, st.integers(0, 99))
def test_cutmix_replaces_one_box_in_every_channel(shape, seed):
    x, y = numbered(4, 2, *shape)
    for own, mixed in enumerate(CutMix(1.0, 4, per_sample=True, generator=seeded(seed))(x, y)[0]):
        places = (mixed != own).nonzero()
        if len(places):
            assert len(places) == (places.amax(dim=0) - places.amin(dim=0) + 1).prod()
        assert_close(mixed[0], mixed[1])


@pytest.mark.parametrize("alpha", [0.2, 1.0, 8.0])
def test_shares_follow_the_beta_law(alpha):
    targets = Mixup(alpha, per_sample=True, generator=seeded())(
        torch.zeros(3000, 1), torch.eye(3000)
    )[1]
    # Single precision rounds the farthest shares to 0 and 1.
    shares = targets.diagonal().numpy()
    levels = [0.01, 0.2, 0.4, 0.5, 0.7, 0.99]
    assert [(shares < level).mean() for level in levels] == pytest.approx(
        stats.beta(alpha, alpha).cdf(levels), abs=0.03
    )


@pytest.mark.parametrize("kind", [Mixup, MaskMixup])
def test_any_law_and_map(kind):
    x, y = numbered(2, 50_000)
    mixing = Mixing({0.7: 1.0}, lambda share: 0.9)
    mixed, targets = kind(num_classes=2, mixing=mixing, generator=seeded())(x, y)
    assert_close(targets, torch.tensor([[0.7, 0.3], [0.3, 0.7]]).double())
    assert mixed.mean(dim=1).tolist() == pytest.approx([0.1, 0.9], abs=0.005)


@every_transform
def test_one_share_for_the_batch_or_one_each(kind):
    x, y = numbered(8, 100)
    for per_sample in (False, True):
        shares = kind(1.0, 8, per_sample=per_sample, generator=seeded())(x, y)[1].diagonal()
        assert (len(shares.unique()) > 1) == per_sample
        assert shares.max() < 1


@every_transform
def test_a_lone_sample_and_alpha_zero_pass_through(kind):
    x = torch.rand(3, 2, 4, 4)
    for batch, alpha in ((x[:1], 1.0), (x, 0.0)):
        mixed, targets = kind(alpha, 3)(batch, torch.arange(len(batch)))
        assert torch.equal(mixed, batch)
        assert torch.equal(targets, torch.eye(3)[: len(batch)])


@every_transform
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_the_type_is_kept_and_the_input_untouched(kind, dtype):
    x, y = torch.rand(3, 2, 8).to(dtype), torch.eye(3, dtype=torch.long)
    before = x.clone()
    mixed, targets = kind(per_sample=True)(x, y)
    assert (mixed.dtype, targets.dtype) == (dtype, dtype)
    assert torch.equal(x, before)
    assert torch.equal(y, torch.eye(3, dtype=torch.long))


@every_transform
@pytest.mark.parametrize("generator", [None, seeded()])
def test_no_value_is_read_back_from_the_device(kind, generator):
    # Tensors on the meta device have no values, so any such read would fail.
    x, y = torch.empty(4, 3, 8, 8, device="meta"), torch.empty(4, dtype=torch.long, device="meta")
    results = kind(1.0, 5, per_sample=True, generator=generator)(x, y)
    assert [result.device.type for result in results] == ["meta", "meta"]


@every_transform
@pytest.mark.parametrize("given_targets", [torch.rand(4, 3), torch.rand(4, 3) > 0.5, torch.rand(4)])
def test_targets_are_mixed_as_given(kind, given_targets):
    x, y = numbered(4, 6)
    weights = kind(1.0, 4, generator=seeded())(x.float(), y)[1]
    found = kind(generator=seeded())(x.float(), given_targets)[1]
    assert_close(found, weights @ given_targets.float())


@pytest.mark.parametrize("kind", [CutMix, MaskMixup])
def test_segmentation_masks_lose_the_same_region(kind):
    x, y = numbered(2, 3, 8, 8)
    mixed, masks = kind(per_sample=True, generator=seeded())(x, y.view(2, 1, 1).expand(2, 8, 8))
    assert torch.equal(masks, mixed[:, 0].long())
    assert len(masks[0].unique()) == 2


def test_a_class_for_each_time_step_follows_its_step():
    x, y = numbered(3, 2, 40)
    steps = y[:, None].expand(3, 40)
    mixed, swapped = CutMix(1.0, 3, generator=seeded())(x, steps)
    assert torch.equal(swapped, mixed[:, 0].long())
    assert not torch.equal(swapped, steps)
    mixed, soft = Mixup(1.0, 3, generator=seeded())(x, steps)
    assert_close(y.double() @ soft, mixed[:, 0])


@every_transform
def test_a_channels_last_layout_is_kept(kind):
    x, y = torch.rand(4, 3, 5, 6), torch.eye(4)
    plain, last = (
        kind(per_sample=True, generator=seeded())(each, y)[0]
        for each in (x, x.to(memory_format=torch.channels_last))
    )
    assert_close(last, plain)
    assert last.is_contiguous(memory_format=torch.channels_last)


def test_misuse_is_explained():
    with pytest.raises(TypeError, match="must be a torch"):
        Mixup(generator=0)
    with pytest.raises(TypeError, match=r"\(input, target\) pair"):
        Mixup().collate([{"x": torch.rand(3), "y": 1}] * 2)


def test_mixup_makes_segmentation_masks_soft():
    x, y = numbered(2, 3, 8, 8)
    mixed, masks = Mixup(1.0, 2)(x, y.view(2, 1, 1).expand(2, 8, 8))
    assert_close(masks[:, 1], mixed[:, 0])


@every_transform
def test_gradients_pass_through(kind):
    x = torch.rand(3, 4, dtype=torch.double, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: kind(generator=seeded())(x, torch.eye(3))[0], x)


@pytest.mark.filterwarnings("ignore:.*(multi-threaded|worker processes)")
def test_loader_workers_are_seeded_and_do_not_repeat_each_other():
    def shares():
        mixup = pickle.loads(pickle.dumps(Mixup(1.0, 4, generator=seeded())))
        loader = DataLoader(
            TensorDataset(*numbered(4, 3)),
            2,
            num_workers=2,
            collate_fn=mixup.collate,
            generator=seeded(1),
        )
        return [targets.max().item() for _ in range(2) for _, targets in loader]

    first = shares()
    assert len(set(first)) == 4
    assert shares() == first


@pytest.mark.parametrize(
    ("transform", "x", "y", "message"),
    [
        (Mixup(), torch.rand(2, 3), torch.arange(2), "num_classes is needed"),
        (Mixup(1.0, 2), torch.rand(2, 3), torch.tensor([0, 2]), "from 0 to 1"),
        (Mixup(1.0, 2), torch.rand(2, 3), torch.rand(2), r"y.long\(\)"),
        (Mixup(), torch.ones(2, 3, dtype=torch.uint8), torch.eye(2), r"x.float\(\)"),
        (CutMix(), torch.rand(2, 3), torch.eye(3), r"\(2, 3\) and y has shape \(3, 3\)"),
        (CutMix(), torch.rand(2, 3, 8, 8), torch.ones(2, 4, 4), "positions"),
        (CutMix(), [[1.0]], torch.eye(1), "must be tensors"),
        (Mixup(), torch.rand(2, 3), torch.tensor([[0], [4]]), "num_classes is needed"),
        (CutMix(), torch.rand(2, 1, 3), torch.full((2, 3), 4), "num_classes is needed"),
    ],
)
def test_bad_batches_are_explained(transform, x, y, message):
    with pytest.raises((ValueError, TypeError), match=message):
        transform(x, y)


@pytest.mark.parametrize("kind", [CutMix, MaskMixup])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_values_that_are_not_finite_are_swapped_and_do_not_spread(kind, dtype):
    """A log spectrogram is minus infinity where there is silence."""
    cells = torch.tensor([-torch.inf, torch.nan, -3e38, 3e38, 1e-40, 0.5])
    x, y = cells[:, None, None].repeat(1, 2, 40), torch.arange(6)
    x = x.to(dtype)
    fast, plain = (
        kind(num_classes=6, per_sample=True, generator=seeded())(each, y)[0]
        for each in (x, x.clone().requires_grad_())
    )
    assert_close(fast, plain, rtol=0, atol=0, equal_nan=True)
    assert fast.isnan().sum() < 2 * x.isnan().sum()


@pytest.mark.parametrize("shape", [(4,), (4, 5, 5)])
def test_class_numbers_with_an_axis_to_spare_are_not_averaged(shape):
    x, y = torch.rand(4, 3, 5, 5), torch.randint(3, shape)
    plain, spare = (
        Mixup(num_classes=3, generator=torch.Generator().manual_seed(0))(x, each)[1]
        for each in (y, y[:, None])
    )
    assert torch.equal(plain, spare)
    with pytest.raises(ValueError, match="neither a class number"):
        Mixup(num_classes=3)(x, torch.randint(3, (4, 2)))


@pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*multi-threaded")
def test_a_generator_reaches_workers_however_they_start():
    def first_batch(method):
        mixup = Mixup(num_classes=8, generator=torch.Generator().manual_seed(3))
        data, seeded = (
            TensorDataset(torch.eye(8), torch.arange(8)),
            torch.Generator().manual_seed(0),
        )
        loader = DataLoader(
            data,
            8,
            collate_fn=mixup.collate,
            num_workers=1,
            multiprocessing_context=method,
            generator=seeded,
        )
        return next(iter(loader))[1]

    assert torch.equal(first_batch("spawn"), first_batch("forkserver"))
