"""Train BRUNO on Omniglot with its authors' flow and schedule, and score it on the test characters.

The sizes and rates are those of the configuration `bn2_omniglot_tp` in the authors' repository
(IraKorshunova/bruno). The full run needs a GPU. The same command resumes from the last checkpoint, and with
--steps no greater than those done it only scores.
"""

import argparse
import math
from pathlib import Path

import torch
from torch import nn
from torch.nn.functional import elu, pixel_unshuffle
from torch.nn.utils.parametrizations import weight_norm

from bruno import DRAWINGS, SHAPE, TASKS, few_shot, load_split
from skgmn._bruno.pixels import TOP, Pixels
from skgmn._bruno.process import Process
from skgmn._common.device import resolve_device

N_STEPS = 200_000
N_SETS = 32  # characters in a step, each with all its drawings
FILTERS = 64
N_BLOCKS = 8  # residual blocks in a convolutional coupling
N_DENSE = 6  # couplings
UNITS = 512  # in those
MARGIN = 5e-6  # from 0 and 1, before the logit
RATE = 1e-3
DECAY = 0.999995  # of the rate, at each step
WARM_UP = 100  # steps for which the process stands still
LATER_RATE = 1.5  # times the rate, after them
SAVE_EVERY = 1000  # steps


class Normalised(nn.Module):
    """A weight-normalised layer, which its first batch sets to give outputs of mean 0 and variance 1."""

    def __init__(self, layer):
        super().__init__()
        nn.init.normal_(layer.weight, std=0.05)
        self.layer = weight_norm(layer)
        self.is_set = False

    def forward(self, x):
        if not self.is_set:
            self.is_set = True
            with torch.no_grad():
                spread, mean = torch.std_mean(self.layer(x).transpose(0, 1).flatten(1), 1)
                spread += 1e-5
                self.layer.bias.sub_(mean).div_(spread)
                self.layer.parametrizations.weight.original0.view(-1).div_(spread)
        return self.layer(x)


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = Normalised(nn.Conv2d(FILTERS, FILTERS, 3, padding=1))
        self.second = Normalised(nn.Conv2d(FILTERS, FILTERS, 3, padding=1))

    def forward(self, x):
        return elu(x + self.second(elu(self.first(x))))


class Coupling(nn.Module):
    """Scale and shift the entries where ``kept`` is false. It is dense if ``kept`` has one axis."""

    def __init__(self, kept):
        super().__init__()
        self.register_buffer("kept", kept.float())
        n = len(kept)
        if kept.ndim == 1:
            first = Normalised(nn.Linear(n, UNITS))
            middle = [Normalised(nn.Linear(UNITS, UNITS)), nn.ELU()]
            last = nn.Linear(UNITS, 2 * n)
        else:
            first = Normalised(nn.Conv2d(n, FILTERS, 1))
            middle = [Residual() for _ in range(N_BLOCKS)]
            last = nn.Conv2d(FILTERS, 2 * n, 1)
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        self.network = nn.Sequential(first, nn.ELU(), *middle, last)

    def forward(self, x):
        raw, shift = self.network(x * self.kept).chunk(2, 1)
        log_scale = raw.tanh() * (1 - self.kept)
        return x * log_scale.exp() + shift * (1 - self.kept), log_scale.flatten(1).sum(1)


def alternating(kept, n_couplings):
    return nn.ModuleList(Coupling(~kept if index % 2 else kept) for index in range(n_couplings))


def checkerboard(channels, height, width):
    return ((torch.arange(height)[:, None] + torch.arange(width)) % 2 == 1).expand(channels, -1, -1)


class Model(nn.Module):
    """Two convolutional scales with half the entries set aside between them, then dense couplings."""

    def __init__(self):
        super().__init__()
        n_pixels = math.prod(SHAPE)
        self.front = Pixels((*SHAPE, 1), TOP, MARGIN)
        self.fine = alternating(checkerboard(1, *SHAPE), 3)
        self.channels = alternating((torch.arange(4) < 2).view(4, 1, 1), 3)
        self.coarse = alternating(checkerboard(2, SHAPE[0] // 2, SHAPE[1] // 2), 4)
        self.dense = alternating(torch.arange(n_pixels) % 2 == 1, N_DENSE)
        self.process = Process(n_pixels, student=True)

    def forward(self, images, noise):
        """The latents of flat images, and their log-determinants."""
        x, _, log_det = self.front.encode(images, noise)
        changes = [log_det]

        def through(couplings, x):
            for coupling in couplings:
                x, change = coupling(x)
                changes.append(change)
            return x

        x = through(self.fine, x.view(-1, 1, *SHAPE))
        aside, x = through(self.channels, pixel_unshuffle(x, 2)).chunk(2, 1)
        x = torch.cat([aside, through(self.coarse, x)], 1)
        return through(self.dense, x.permute(0, 2, 3, 1).flatten(1)), sum(changes)


def step_loss(model, characters, step, n_sets):
    """The step's number seeds its draws, so that a resumed run sees what an unbroken one would."""
    generator = torch.Generator(characters.device).manual_seed(step)
    chosen = torch.randint(len(characters), (n_sets,), generator=generator, device=characters.device)
    images = characters[chosen].flatten(0, 1).float()
    z, log_det = model(images, torch.rand(images.shape, generator=generator, device=images.device))
    return -(model.process(z.view(n_sets, DRAWINGS, -1)).mean() + log_det.mean())


def train(options, device):
    """The model after ``options.steps`` steps or more, and their number."""
    torch.manual_seed(0)
    X, _ = load_split(options.data, 0)
    characters = torch.from_numpy(X).view(-1, DRAWINGS, X.shape[1]).to(device)
    model = Model().to(device)
    with torch.no_grad():
        step_loss(model, characters, 0, options.sets)  # sets the layers
    optimiser = torch.optim.RMSprop(model.parameters(), RATE, alpha=0.9, eps=1e-5)
    path = options.out / "published.pt"
    step = 0
    if path.exists():
        saved = torch.load(path, map_location=device, weights_only=True)
        model.load_state_dict(saved["model"])
        optimiser.load_state_dict(saved["optimiser"])
        step = saved["step"]
    while step < options.steps:
        is_warm = step >= WARM_UP
        optimiser.param_groups[0]["lr"] = RATE * DECAY**step * (LATER_RATE if is_warm else 1)
        model.process.requires_grad_(is_warm)
        step += 1
        loss = step_loss(model, characters, step, options.sets)
        if not loss.isfinite():
            raise SystemExit(f"The loss is not finite at step {step:,}. The last checkpoint is unchanged.")
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        if step % SAVE_EVERY == 0 or step == options.steps:
            state = {"model": model.state_dict(), "optimiser": optimiser.state_dict(), "step": step}
            torch.save(state, path.with_suffix(".part"))
            path.with_suffix(".part").replace(path)
            print(f"step {step:,}: {loss.item() / X.shape[1] / math.log(2):.3f} bits", flush=True)
    return model, step


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--out", type=Path, default=Path("results/bruno"), help="for the checkpoint")
    parser.add_argument("--steps", type=int, default=N_STEPS)
    parser.add_argument(
        "--sets", type=int, default=N_SETS, help="characters in a step; fewer take less memory"
    )
    parser.add_argument("--episodes", type=int, default=1000, help="0 to train without scoring")
    parser.add_argument("--device", default="auto")
    options = parser.parse_args(arguments)
    options.out.mkdir(parents=True, exist_ok=True)
    device = resolve_device(options.device)
    model, n_steps = train(options, device)
    if not options.episodes:
        return
    X, y = load_split(options.data, 2)
    with torch.no_grad():
        batches = torch.from_numpy(X).split(options.sets * DRAWINGS)
        z = torch.cat([model(images.to(device).float(), 0.5)[0].cpu().double() for images in batches])
        print(f"after {n_steps:,} steps")
        for n_way, n_shot in TASKS:
            mean, margin = few_shot(model.process.cpu(), z, y, n_way, n_shot, options.episodes)
            print(f"  {n_way}-way {n_shot}-shot: {mean:.2f} ± {margin:.2f}")


if __name__ == "__main__":
    main()
