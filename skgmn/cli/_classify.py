"""``skgmn classify``: label a folder of images from a few examples of each class."""

from collections import Counter
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from skgmn._files.copies import write_copies
from skgmn._files.errors import counted, listed
from skgmn._files.folder import ImageFrames, read_folder
from skgmn.cli import _outputs
from skgmn.cli._targets import Targets
from skgmn.cli._terminal import in_flags, noting_warnings, say, verbosity


def run(flags: SimpleNamespace) -> None:
    verbose = verbosity(flags.quiet)
    notes = list[str]()
    targets = Targets(flags.output, flags.report, ("text", "workbook", "folder"), flags.force)
    examples = _images(flags.examples, flags.skip_bad, verbose)
    photos = _images(flags.photos, flags.skip_bad, verbose)
    targets.protect_pictures(examples, deep=True)
    targets.protect_pictures(photos, deep=True)
    targets.check(photos)
    classes = _classes(examples, flags.unknown_label)
    with noting_warnings(notes):
        table = _classified(examples, classes, photos, flags, notes, verbose)
    sizes = Counter(table["label"])
    summary = [
        f"{counted(len(table), 'image')} sorted; {sizes.pop(flags.unknown_label, 0):,} fit no class.",
        "Sorted into: " + "; ".join(f"{label} ({n:,})" for label, n in sizes.most_common(20)) + ".",
        *map(in_flags, notes + examples.notes + photos.notes),
    ]
    listing = _outputs.with_unreadable(table, photos)
    with targets.writing() as drafts:
        for draft, kind in drafts:
            if kind == "report":
                from skgmn.cli._report import write_class_report

                write_class_report(draft, table, examples, classes, photos, summary, flags)
            elif kind == "folder":
                write_copies(draft, photos, np.arange(len(table)), table["label"].tolist())
            else:
                _outputs.write_table(draft, kind, listing, summary)
    _outputs.print_table(flags.output, listing)
    if not flags.quiet:
        for line in summary + [f"Wrote {target.name}" for target in targets]:
            say(line)


def _images(folder: Path, skip_bad: bool, verbose: int) -> ImageFrames:
    if not folder.is_dir():
        raise ValueError(f"{folder} is no folder.")
    images = read_folder(folder, "all", deep=True, verbose=verbose, skip_bad=skip_bad)
    if not isinstance(images, ImageFrames):
        raise ValueError(
            f"{folder} holds DICOM files, and skgmn classify takes images. Export them as PNG or TIFF."
        )
    images.verify(verbose)
    return images


def _classes(examples: ImageFrames, unknown: str) -> np.ndarray:
    if loose := [name for name in examples.names if "/" not in name]:
        raise ValueError(
            f"{examples.path} holds {listed(loose, 2)} in no class. Put each class in a subfolder."
        )
    classes = np.array([name.partition("/")[0] for name in examples.names], object)
    if len(set(classes)) < 2:
        raise ValueError(f"{examples.path} holds only the class {classes[0]!r}. Add a subfolder for another.")
    if unknown in classes:
        raise ValueError(
            f"A class is named {unknown!r}, as strangers are. Give them another --unknown-label."
        )
    if {"", ".", ".."} & {unknown} or {"/", "\\"} & set(unknown):
        raise ValueError(f"--unknown-label must be able to name a folder, which {unknown!r} cannot.")
    return classes


def _classified(
    examples: ImageFrames,
    classes: np.ndarray,
    photos: ImageFrames,
    flags: Any,
    notes: list[str],
    verbose: int,
) -> pd.DataFrame:
    from skgmn import GMNClassifier, ImageEncoder

    shared = {"device": flags.device, "random_state": flags.seed, "verbose": verbose}
    encoder = ImageEncoder(model=flags.model, size=flags.size or "auto", **shared).fit(
        examples.files, classes
    )
    known = encoder.transform(examples.files)
    queries = encoder.transform(photos.files)
    reject = flags.reject or None
    if reject and len(set(classes)) == len(classes):
        notes.append("With one example to a class, strangers cannot be told: every image gets a class.")
        reject = None
    if flags.model == "pixels":
        notes.append(
            "Compared by pixels, which suits things shown in one place and pose. "
            "For other photos, give --model facebook/dinov2-small."
        )
    model = GMNClassifier(
        reject=reject, unknown_label=flags.unknown_label, transductive=flags.transductive, **shared
    ).fit(known, classes)
    proba = model.predict_proba(queries)
    table = pd.DataFrame(
        {
            "name": photos.names,
            "label": model.predict(queries),
            "nearest": model.classes_[proba.argmax(1)],
            "probability": proba.max(1).round(4),
            "familiarity": model.score_samples(queries).round(4),
        }
    )
    return table.join(pd.DataFrame(proba.round(4), columns=[f"p_{label}" for label in model.classes_]))
