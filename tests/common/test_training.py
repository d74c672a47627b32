import torch

from skgmn._common import training


def test_a_dead_unit_leaves_no_subnormal_moments_and_the_same_weights(monkeypatch):
    def run():
        module, moments = torch.nn.ParameterList([torch.ones(2)]), []

        def spy(weights, gradients, means, squares, *rest, **options):
            moments.append(means[0].abs().min().item())
            adamw(weights, gradients, means, squares, *rest, **options)

        def loss(step):
            return (module[0] - 3).square()[: 2 if step == 0 else 1].sum() + 5 * module[0][0] * (-1) ** step

        monkeypatch.setattr(training, "adamw", spy)
        training.train(module, loss, n_steps=1000, learning_rate=1e-3)
        return module[0].tolist(), any(0 < moment < torch.finfo(torch.float32).tiny for moment in moments)

    adamw = training.adamw
    weights, subnormal = run()
    assert not subnormal
    monkeypatch.setattr(training, "NEGLIGIBLE", 0.0)
    assert run() == (weights, True)
