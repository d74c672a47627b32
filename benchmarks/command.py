"""The command on files as users have them: raw counts, and long 720p clips.

python benchmarks/command.py {counts,clip} [--data FOLDER] [--frames N]
"""

import argparse
import csv
import multiprocessing
import os
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from skgmn.cli import main
from skgmn.datasets import load_cockatoo
from skgmn.metrics import kendall_score
from suite import DATA, SET_ASIDE, load_sequences, shuffled


def by_command(case, seed, *flags):
    """|τ| of the command's order for the case, shuffled and saved as CSV."""
    case = shuffled(case, seed)
    flags += ("--cyclic",) * case.cyclic + (("--start", "root=yes") if case.family == "trees" else ())
    with tempfile.TemporaryDirectory() as folder:
        table = pd.DataFrame(case.X).add_prefix("c")
        table.assign(root=np.where(case.times == 0, "yes", "no")).to_csv(f"{folder}/in.csv", index=False)
        if main(["order", f"{folder}/in.csv", "-o", f"{folder}/out.csv", "-q", f"--seed={seed}", *flags]):
            sys.exit(f"The command failed on {case.name}.")
        order = pd.read_csv(f"{folder}/out.csv")["row"].to_numpy()
    return kendall_score(case.times, order=order, cyclic=case.cyclic)


def compare(pairs, n_seeds):
    """For each pair of a prepared case and its raw form: τ of the first, and of the second both ways."""
    print(f"{'':34} {'':10} {'prepared':>8} {'raw':>8} {'raw, --prepare none':>20}")
    results = {}
    for prepared, raw in pairs:
        runs = [(prepared, "--prepare=none"), (raw, "--prepare=auto"), (raw, "--prepare=none")]
        taus = [np.mean([by_command(case, seed, flag) for seed in range(n_seeds)]) for case, flag in runs]
        results.setdefault(prepared.variant, []).append(taus)
        print("{:34} {:10} {:8.3f} {:8.3f} {:20.3f}".format(raw.name, raw.variant, *taus), flush=True)
    for part, rows in {**results, "all": sum(results.values(), [])}.items():  # noqa: RUF017
        print("{:34} {:10} {:8.3f} {:8.3f} {:20.3f}".format(f"mean of {len(rows)}", part, *np.mean(rows, 0)))


def counts(args):
    """Every set of the corpus that has its raw counts."""
    pairs = []
    with open(args.data / "order" / "corpus.csv", newline="") as file:
        for row in csv.DictReader(file):
            with np.load(args.data / "order" / f"{row['name']}.npz") as arrays:
                if "counts" in arrays:
                    case = load_sequences(row["name"], row["family"], args.data)[0]
                    case = replace(case, variant="set aside" if row["source"] in SET_ASIDE else "tuned")
                    pairs.append((case, replace(case, X=arrays["counts"])))
    compare(pairs, args.seeds)


def write_clip(folder, times):
    """A slow zoom into the cockatoo clip, slowed down, as 720p JPEGs and as a video."""
    import av

    clip = load_cockatoo().images
    (folder / "frames").mkdir()
    with av.open(folder / "shuffled.mp4", "w") as container:
        stream = container.add_stream("libx264", 30, {"preset": "ultrafast", "crf": "20"})
        stream.width, stream.height = 1280, 720
        for number, moment in enumerate(times / times.max()):
            before, share = divmod(moment * (len(clip) - 1.001), 1)
            grey = (1 - share) * clip[int(before)] + share * clip[int(before) + 1]
            small = Image.fromarray(np.uint8(grey[..., None] * [255, 230, 200]))
            margin = 0.1 * moment * np.array(small.size)
            small = small.resize((480, 270), box=(*margin, *(small.size - margin)))
            frame = av.VideoFrame.from_image(small).reformat(1280, 720, "yuvj420p")
            frame.save(folder / "frames" / f"{number:05}.jpg")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def decode(source):
    """Every frame once, to an array of colours."""
    import av

    if source.is_dir():
        for path in source.iterdir():
            np.asarray(Image.open(path))
    else:
        with av.open(source) as container:
            container.streams.video[0].thread_type = "AUTO"
            for frame in container.decode(video=0):
                frame.to_ndarray(format="rgb24")


def in_child(function, *arguments):
    """The seconds that it took. A child starts from its parent's peak memory, so the parent does no work."""
    began = time.perf_counter()
    child = multiprocessing.Process(target=function, args=arguments)
    child.start()
    child.join()
    return time.perf_counter() - began


def clip(args):
    """The whole command's time over that of decoding, and its peak memory, on Linux."""
    times = np.random.default_rng(0).permutation(args.frames)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        in_child(write_clip, folder, times)
        for source, target in (("frames", "ordered"), ("shuffled.mp4", "ordered.mp4")):
            decoding = in_child(decode, folder / source)
            every = ["-o", folder / target, "--report", folder / "report.html"]
            for written, outputs in (("a table", []), (f"a table, {target} and a report", every)):
                command = [sys.executable, "-m", "skgmn", "order", folder / source, "-q", "--force"]
                command += ["-o", folder / "order.csv", *outputs]
                began = time.perf_counter()
                _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ), 0)
                seconds = time.perf_counter() - began
                if status:
                    sys.exit(f"The command failed on {source}.")
                tau = kendall_score(times, order=pd.read_csv(folder / "order.csv")["row"].to_numpy())
                print(
                    f"{source} to {written}: {seconds:.1f} s, {seconds / decoding:.1f} × decoding's "
                    f"{decoding:.1f} s, {usage.ru_maxrss * 1024 / 1e9:.2f} GB, τ = {tau:.3f}",
                    flush=True,
                )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["counts", "clip"])
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--frames", type=int, default=3000)
    parser.add_argument("--seeds", type=int, default=2)
    arguments = parser.parse_args()
    globals()[arguments.what](arguments)
