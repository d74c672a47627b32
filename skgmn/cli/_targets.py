"""The files and folders that a run writes, and the checks that writing them loses nothing."""

import contextlib
import dataclasses
import glob
import os
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from skgmn._files import nifti, video
from skgmn._files.errors import listed, require
from skgmn._files.provenance import Provenance
from skgmn._files.source import Frames, name_of
from skgmn._persist.staging import SCRATCH_PREFIX, Staging, nearest_existing_folder

KINDS = {
    **dict.fromkeys((".csv", ".tsv", ".csv.gz", ".tsv.gz"), "text"),
    ".xlsx": "workbook",
    ".h5ad": "h5ad",
    **dict.fromkeys((".tif", ".tiff"), "stack"),
    **dict.fromkeys(nifti.ENDINGS, "volume"),
    **dict.fromkeys(video.CODECS, "video"),
}

LIBRARIES = {"workbook": "xlsxwriter", "h5ad": "anndata", "video": "av", "volume": "nibabel"}

SPLIT_KINDS = ("video", "stack", "volume")
"""The kinds that ``--split`` writes once for each sequence."""

STANDARD_OUTPUT = "-"

MODEL_ENDING = ".skgmn"

SYSTEM_FILES = re.compile(r"\.DS_Store|\._.*|Thumbs\.db|desktop\.ini")
"""What a file manager leaves in a folder. They are neither removed nor in the way."""


@dataclasses.dataclass(frozen=True)
class Target:
    name: str
    """As it was typed."""
    kind: str
    place: Path
    """With links and ``..`` resolved once, so that the path that is checked is the one written."""
    part: str | None = None
    """The one sequence that it is to hold."""


class Targets:
    """What the flags ask to be written. Call `protect` with each input, and then `writing`."""

    def __init__(
        self,
        outputs: Sequence[str] | None,
        report: Path | None,
        kinds: Collection[str],
        force: bool,
        model: Path | None = None,
    ) -> None:
        named = [(name, _kind(name, kinds)) for name in outputs or [] if name != STANDARD_OUTPUT]
        if report:
            named.append((str(report), "report"))
        if model:
            if model.suffix.lower() != MODEL_ENDING:
                raise ValueError(f"--save takes a name that ends with {MODEL_ENDING}, not {str(model)!r}.")
            named.append((str(model), "model"))
        self._targets = [Target(name, kind, Path(os.path.realpath(name))) for name, kind in named]
        self._asked = self._targets
        self.kinds = {kind for _, kind in named}
        self._force = force
        self._provenance: Provenance | None = None
        if len({target.place for target in self}) < len(named):
            raise ValueError("Two outputs have the same name. Give each its own.")
        for target in self:
            if target.kind in LIBRARIES:
                require(LIBRARIES[target.kind])
            self._check_place(target)

    def __iter__(self) -> Iterator[Target]:
        return iter(self._targets)

    def allow(self, kinds: Collection[str]) -> None:
        """Refuse the outputs that this input cannot give."""
        for target in self:
            if target.kind not in ("report", "model"):
                _kind(target.name, kinds)

    def split(self, parts: Sequence[str] | None = None) -> None:
        """Make each video or stack one file to a part, as ``clips_0.mp4``.

        Before the fit, the parts are those of any file that exists, so that the checks cover all that may be.
        """
        self._targets = []
        for target in self._asked:
            if target.kind in SPLIT_KINDS:
                self._targets += _parts_of(target, parts)
            else:
                self._targets.append(target)
        if len({target.place for target in self}) < len(self._targets):
            raise ValueError("With --split, two outputs have the same name. Give each its own.")
        for target in self:
            self._check_place(target)

    def protect(self, inputs: Sequence[Path]) -> None:
        """Refuse a target that is one of these files or folders, or holds one, under whatever name."""
        existing = {_identity(target.place): target for target in self if target.place.exists()}
        seen = set[Path]()
        for source in filter(Path.exists, inputs if existing else []):
            real = source.resolve()
            for path in {real, *real.parents} - seen:
                seen.add(path)
                if target := existing.get(_identity(path)):
                    raise ValueError(
                        f"Writing {target.name} would replace the input {source}. Choose another name."
                    )

    def protect_pictures(self, frames: Frames, deep: bool = False) -> None:
        """`protect` them, and refuse pictures that the next run would read as part of the same input."""
        self.protect([frames.path, *frames.inputs])
        if not frames.path.is_dir():
            return
        folders = {folder.resolve() for folder in {frames.path, *(file.parent for file in frames.inputs)}}
        deep = deep or len(folders) > 1
        for target in self:
            pictures_at = target.place if target.kind == "folder" else target.place.parent
            read = {pictures_at, *pictures_at.parents} if deep else {pictures_at}
            if target.kind in ("folder", "stack") and read & folders:
                raise ValueError(
                    f"{target.name} lies in the input {frames.path}, and the next run would read it too. "
                    "Choose a place outside."
                )

    def check(self, copied: Frames | None = None) -> set[Path]:
        """The files that writing would replace. A folder is to hold copies of ``copied``."""
        if copied is not None:
            self._provenance = Provenance(copied)
        replaced = set[Path]()
        for target in self:
            if target.kind == "folder":
                files = self._earlier_copies(target)
            else:
                files = [target.place] if target.place.exists() else []
            if files and not self._force:
                raise ValueError(f"{target.name} exists. Choose another name, or replace it with --force.")
            replaced.update(files)
        return replaced

    @contextlib.contextmanager
    def writing(self) -> Iterator[list[tuple[Path, str]]]:
        """A draft to write for each target, and its kind. If the block ends well, all move in."""
        with Staging() as staging:
            drafts = []
            for target in self:  # a file's draft has the name typed, since its ending chooses the format
                name = "copies" if target.kind == "folder" else Path(target.name).name
                drafts.append((staging.draft(target.place, name), target.kind))
            yield drafts
            staging.commit(self.check())  # again, since a fit may take hours

    def _check_place(self, target: Target) -> None:
        place = target.place
        is_folder = target.kind == "folder"
        if os.path.lexists(place) and not (place.is_dir() if is_folder else place.is_file()):
            noun = "folder" if is_folder else "file"
            raise ValueError(f"{target.name} exists and is no {noun}. Choose another name.")
        folder = nearest_existing_folder(place)
        files = {other.place for other in self if other.kind != "folder"}
        blocked = [
            path for path in place.parents if path in files or (os.path.lexists(path) and not path.is_dir())
        ]
        if blocked or not os.access(folder, os.W_OK | os.X_OK):
            raise ValueError(
                f"{target.name} cannot be written, since {(*blocked, folder)[0]} is no folder that you may "
                "write in."
            )

    def _earlier_copies(self, target: Target) -> list[Path]:
        """All files in the folder but other targets. Each must be skgmn's own."""
        files = list(_files_in(target.place, {other.place for other in self}))
        proof = self._provenance
        if foreign := [file for file in files if not (proof and proof.is_copy(file))]:
            names = listed([name_of(file, target.place) for file in foreign], 3)
            raise ValueError(
                f"{target.name} holds {names}, which skgmn cannot show to be its own copies, so it is not "
                "replaced, even with --force. Choose another folder, or empty this one yourself."
            )
        return files


def _kind(name: str, allowed: Collection[str]) -> str:
    kind = next((kind for ending, kind in KINDS.items() if name.lower().endswith(ending)), None)
    if name.endswith(("/", os.sep)) or (kind is None and (not Path(name).suffix or Path(name).is_dir())):
        kind = "folder"
    if kind is None or kind not in allowed or not name:
        endings = ", ".join(ending for ending, kind in KINDS.items() if kind in allowed)
        folder = ", or with / for a folder" * ("folder" in allowed)
        raise ValueError(
            f"This input cannot be written as {name!r}. End the name with one of {endings}{folder}."
        )
    return kind


def _parts_of(target: Target, parts: Sequence[str] | None) -> list[Target]:
    n_letters = next(len(ending) for ending in KINDS if target.name.lower().endswith(ending))
    before = target.name[:-n_letters] + "_"
    ending = target.name[-n_letters:]
    if parts is None:
        held = (file[len(before) : -n_letters] for file in glob.glob(f"{glob.escape(before)}*{ending}"))
        parts = [part for part in held if part.isdecimal() or part == "strays"] or ["0"]
    names = {part: before + part + ending for part in parts}
    return [Target(name, target.kind, Path(os.path.realpath(name)), part) for part, name in names.items()]


def _files_in(folder: Path, skipped: set[Path]) -> Iterator[Path]:
    """Everything below a folder that is no folder itself. Links are listed, and not followed."""
    for entry in sorted(folder.iterdir()) if folder.is_dir() else []:
        if entry in skipped or SYSTEM_FILES.fullmatch(entry.name) or entry.name.startswith(SCRATCH_PREFIX):
            continue
        if entry.is_symlink() or not entry.is_dir():
            yield entry
        elif entry.name != "lost+found":  # at the top of a disk, and only root may look into it
            yield from _files_in(entry, skipped)


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
