import torch

from skgmn._common.layers import Conv2d, make_generator
from skgmn._common.muon import orthogonalise
from skgmn._common.training import train


def test_orthogonalising_keeps_the_singular_vectors_and_evens_the_values():
    for shape in [(6, 40), (40, 6)]:
        left, _, right = torch.linalg.svd(
            torch.randn(shape, generator=make_generator(0)), full_matrices=False
        )
        core = left.T @ orthogonalise(left * torch.logspace(0, -2, 6) @ right) @ right.T
        torch.testing.assert_close(core, core.diag().diag(), atol=1e-3, rtol=0)
        assert 0.6 < core.diag().min() < core.diag().max() < 1.3


def test_a_kernel_in_a_muon_group_reaches_its_target():
    layer = Conv2d(2, 3, 3, bias=False)
    target = torch.randn(layer.weight.shape, generator=make_generator(0))
    groups = [{"params": [layer.weight], "muon": True}]
    losses = train(
        layer,
        lambda _: (layer.weight - target).square().mean(),
        n_steps=100,
        learning_rate=0.2,
        groups=groups,
        anneal=True,
    )
    assert losses[-1] < losses[0] / 100
