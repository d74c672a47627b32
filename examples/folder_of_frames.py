"""Order a folder of shuffled frames, and copy them to a new folder under numbered names.

    python examples/folder_of_frames.py FRAMES ORDERED

With no arguments it first writes a shuffled clip to a temporary folder.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.pipeline import make_pipeline

from skgmn import GenerativeMarkovOrderer, ImageEncoder
from skgmn.datasets import load_cockatoo


def order_folder(source, target):
    files = sorted(path for path in source.iterdir() if path.suffix.lower() in Image.registered_extensions())
    target.mkdir(parents=True)  # refuses to write among existing files
    pipeline = make_pipeline(ImageEncoder(), GenerativeMarkovOrderer(random_state=0))
    ordered = [files[row] for row in pipeline.fit_transform(files)]
    for number, file in enumerate(ordered):
        shutil.copy2(file, target / f"{number:05d}_{file.name}")
    confidence = pipeline[-1].confidence_[:-1]
    print(f"{len(ordered)} frames copied to {target}. The links to check by eye:")
    for place in np.argsort(confidence)[:3]:
        print(f"  {ordered[place].name} to {ordered[place + 1].name}: confidence {confidence[place]:.2f}")


if len(sys.argv) == 3:
    order_folder(Path(sys.argv[1]), Path(sys.argv[2]))
elif len(sys.argv) == 1:
    with tempfile.TemporaryDirectory() as folder:
        frames = load_cockatoo().images[:100]
        for name, frame in zip(np.random.default_rng(0).permutation(100), frames, strict=True):
            Image.fromarray(np.rint(255 * frame).astype(np.uint8)).save(Path(folder, f"{name}.png"))
        order_folder(Path(folder), Path(folder, "ordered"))
else:
    sys.exit(__doc__)
