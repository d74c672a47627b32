"""Shuffle a real clip, put it back in order, and save a before-and-after picture.

python examples/demo.py [PICTURE]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from skgmn import GenerativeMarkovOrderer, plot
from skgmn.datasets import load_cockatoo
from skgmn.metrics import kendall_score

picture = Path(sys.argv[1] if len(sys.argv) > 1 else "demo.png")

clip = load_cockatoo()
shuffle = np.random.default_rng(0).permutation(len(clip.images))
frames, times = clip.images[shuffle], clip.times[shuffle]

model = GenerativeMarkovOrderer(random_state=0).fit(frames)
tau = kendall_score(times, order=model.order_)
print(f"{len(frames)} shuffled frames ordered: Kendall's τ = {tau:.3f}")

figure, axes = plt.subplots(2, 2, figsize=(11, 3.2), width_ratios=[6.5, 1], layout="constrained")
for (strip, scatter), order, title in zip(
    axes, (np.arange(len(frames)), model.order_), ("Shuffled", "Ordered"), strict=True
):
    plot.filmstrip(frames, order[:24], n_frames=6, ax=strip)
    strip.set_title(f"{title}: six of the first 24 frames", loc="left")
    scatter.plot(times[order], ".", markersize=2)
    scatter.set(xlabel="place", ylabel="true time", xticks=[], yticks=[])
picture.parent.mkdir(parents=True, exist_ok=True)
figure.savefig(picture, dpi=100)
print(f"Saved {picture}")
