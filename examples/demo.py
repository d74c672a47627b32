"""Save a real clip as a folder of shuffled frames, and put it back in order with the command.

python examples/demo.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from skgmn.cli import main
from skgmn.datasets import load_cockatoo
from skgmn.metrics import kendall_score

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "demo")
(folder / "frames").mkdir(parents=True, exist_ok=True)

clip = load_cockatoo()
shuffle = np.random.default_rng(0).permutation(len(clip.images))
for number, frame in enumerate(clip.images[shuffle]):
    Image.fromarray(np.rint(255 * frame).astype(np.uint8)).save(folder / "frames" / f"{number:03}.png")

arguments = ["order", f"{folder}/frames", "--start", f"{shuffle.argmin():03}.png", "--force"]
arguments += ["-o", f"{folder}/ordered/", "-o", f"{folder}/order.csv", "--report", f"{folder}/report.html"]
print("$ skgmn", *arguments, flush=True)
if status := main(arguments):
    sys.exit(status)

tau = kendall_score(clip.times[shuffle], order=pd.read_csv(folder / "order.csv")["row"].to_numpy())
print(f"Against the true order, Kendall's τ is {tau:.3f}. Open {folder}/report.html in a browser.")
