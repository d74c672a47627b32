"""``skgmn classify``: label a folder of images from a few examples of each class."""

from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

from skgmn._data.rejection import threshold
from skgmn._fewshot.calibration import FEWEST
from skgmn._files.copies import write_copies
from skgmn._files.errors import counted, listed
from skgmn._files.folder import ImageFrames, read_folder
from skgmn._vision.estimator import ImageEncoder
from skgmn.cli import _outputs
from skgmn.cli._examples import check_classes, folder_classes, read_corrections
from skgmn.cli._photo_classifier import PhotoClassifier
from skgmn.cli._targets import MODEL_ENDING, Targets
from skgmn.cli._terminal import in_flags, noting_warnings, say, verbosity

POOR = 0.8
"""Below this left-out accuracy, so many labels need checking that the summary advises a way to do better."""

ONE_PAIR = 2
"""So many left-out examples only score each other, and show no spread to set ``--reject`` by."""

ADVISED_MODEL = "facebook/dinov2-small"


def run(flags: SimpleNamespace) -> None:
    verbose = verbosity(flags.quiet)
    notes = list[str]()
    kinds = ("text", "workbook", "folder")
    targets = Targets(flags.output, flags.report, kinds, flags.force, model=flags.save)
    tables = [Path(name) for name in flags.labels or []]
    targets.protect([flags.examples, *tables])
    photos = _images(flags.photos, flags.skip_bad, verbose)
    targets.protect_pictures(photos, deep=True)
    source: ImageFrames | PhotoClassifier
    if flags.examples.is_file():
        source = _saved(flags)
        classes = source.labels
    else:
        source = _images(flags.examples, flags.skip_bad, verbose)
        targets.protect_pictures(source, deep=True)
        classes = folder_classes(source)
        notes += source.notes
    targets.check(photos)
    corrections = read_corrections(tables, photos)
    check_classes(classes, corrections, flags.unknown_label, flags.examples)
    with noting_warnings(notes):
        model, queries = _learn(source, classes, photos, corrections, flags, verbose)
        table = _label(model, photos, queries, corrections, flags)
    sizes = Counter(table["label"])
    summary = [
        f"{counted(len(table), 'image')} sorted; {sizes.pop(flags.unknown_label, 0):,} fit no class.",
        "Sorted into: " + "; ".join(f"{label} ({n:,})" for label, n in sizes.most_common(20)) + ".",
        *_corrected(corrections, {*classes, flags.unknown_label}),
        *_assessment(model, flags),
        *map(in_flags, notes + photos.notes),
    ]
    listing = _outputs.with_unreadable(table, photos)
    with targets.writing() as drafts:
        for draft, kind in drafts:
            if kind == "report":
                from skgmn.cli._report import write_class_report

                examples = source if isinstance(source, ImageFrames) else None
                write_class_report(draft, table, examples, classes, photos, summary, flags)
            elif kind == "folder":
                write_copies(draft, photos, np.arange(len(table)), table["label"].tolist())
            elif kind == "model":
                model.save(draft)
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


def _saved(flags: SimpleNamespace) -> PhotoClassifier:
    if flags.examples.suffix.lower() != MODEL_ENDING:
        raise ValueError(f"{flags.examples} is neither a folder of examples nor a .skgmn file from --save.")
    saved = PhotoClassifier.load(flags.examples)
    encoder = saved.encoder.set_params(device=flags.device, verbose=verbosity(flags.quiet))
    if flags.model not in (None, encoder.model) or flags.size not in (None, encoder.size):
        raise ValueError(
            f"{flags.examples} compares pictures by {encoder.model}, at a size that is fixed. "
            "Leave out --model and --size, or give the folder of examples."
        )
    return saved


def _learn(
    source: ImageFrames | PhotoClassifier,
    classes: np.ndarray,
    photos: ImageFrames,
    corrections: dict[int, str],
    flags: SimpleNamespace,
    verbose: int,
) -> tuple[PhotoClassifier, np.ndarray]:
    """The classifier, and the photos' rows. A saved one is fitted again only where it must be."""
    shared = {"device": flags.device, "random_state": flags.seed, "verbose": verbose}
    if isinstance(source, PhotoClassifier):
        encoder = source.encoder
        rows = source.rows
    else:
        encoder = ImageEncoder(model=flags.model or "pixels", size=flags.size or "auto", **shared)
        rows = encoder.fit(source.files, classes).transform(source.files)
    queries = encoder.transform(photos.files)
    if isinstance(source, PhotoClassifier) and not corrections:
        fitted = source.classifier.set_params(device=flags.device)
        if fitted.transductive == flags.transductive:
            return source, queries
    corrected = {queries[number].tobytes() for number in corrections}
    kept = np.array([row.tobytes() not in corrected for row in rows])  # a correction overrules an example
    added = {number: label for number, label in corrections.items() if label != flags.unknown_label}
    rows = np.r_[rows[kept], queries[list(added)]]
    labels = np.array([*classes[kept], *added.values()], object)
    if len(set(labels)) < 2:
        raise ValueError("--labels leaves examples of fewer than two classes. Label photos of another.")
    parameters = {"transductive": flags.transductive, "unknown_label": flags.unknown_label, **shared}
    return PhotoClassifier.fit(encoder, rows, labels, queries, **parameters), queries


def _label(
    model: PhotoClassifier,
    photos: ImageFrames,
    queries: np.ndarray,
    corrections: dict[int, str],
    flags: SimpleNamespace,
) -> pd.DataFrame:
    classifier = model.classifier
    proba = classifier.predict_proba(queries)
    nearest = classifier.classes_[proba.argmax(1)]
    familiarity = classifier.score_samples(queries)
    labels = nearest.copy()
    if flags.reject and classifier._known_scores is not None and len(model.left_out_right) > ONE_PAIR:
        labels[familiarity < threshold(classifier._known_scores, flags.reject)] = flags.unknown_label
    labels[list(corrections)] = list(corrections.values())
    table = pd.DataFrame(
        {
            "name": photos.names,
            "label": labels,
            "nearest": nearest,
            "probability": proba.max(1).round(4),
            "familiarity": familiarity.round(4),
        }
    )
    return table.join(pd.DataFrame(proba.round(4), columns=[f"p_{label}" for label in classifier.classes_]))


def _corrected(corrections: dict[int, str], known: set[str]) -> list[str]:
    if not corrections:
        return []
    new = sorted(set(corrections.values()) - known)
    return [
        f"Labelled by --labels: {counted(len(corrections), 'image')}."
        + f" New classes: {listed(new)}." * bool(new)
    ]


def _assessment(model: PhotoClassifier, flags: SimpleNamespace) -> list[str]:
    """How far the labels can be believed, and how to do better."""
    right = model.left_out_right
    is_measured = len(right) >= FEWEST
    count = f"Left out in turn, {right.sum():,} of {counted(len(right), 'example')} got their own class"
    if is_measured:
        lines = [f"{count} ({right.mean():.0%}). The probabilities are calibrated on them."]
    elif len(right):
        lines = [
            f"{count}. That is too few to measure the accuracy, and the probabilities are not calibrated. "
            "Add examples."
        ]
    else:
        lines = [
            "With one example to a class, the accuracy cannot be measured, nor the probabilities calibrated."
        ]
    if flags.reject and len(right) <= ONE_PAIR:
        lines[0] += " Strangers cannot be told: every image gets a class."
    elif flags.reject and not is_measured:
        lines[0] += " Until then, many known images may be taken for strangers; --reject 0 stops that."
    if model.encoder.model == "conv4" and len(right):
        lines.append("That flatters the classifier, since conv4 was trained on all the examples.")
    is_poor = is_measured and right.mean() < POOR
    if model.encoder.model == "pixels" and (is_poor or not is_measured):
        lines.append(
            "That is poor. " * int(is_poor) + "Pixels were compared, which suits things shown in one place "
            f"and pose. For other photos, give --model {ADVISED_MODEL}."
        )
    elif is_poor:
        lines.append("That is poor. Add examples, or try another --model.")
    return lines
