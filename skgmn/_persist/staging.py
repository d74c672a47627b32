"""Files and folders that appear whole or not at all."""

import contextlib
import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

SCRATCH_PREFIX = ".skgmn-"


class Staging(contextlib.ExitStack):
    """Drafts that move to their places together in `commit`. All else is removed when the block ends.

    Every path must be absolute and free of links, as `os.path.realpath` gives it.
    """

    def __init__(self) -> None:
        super().__init__()
        self._drafts: dict[Path, Path] = {}

    def draft(self, place: Path, name: str | None = None) -> Path:
        """Where to write the file or folder that is to become ``place``."""
        self._drafts[place] = self._scratch(place) / (name or place.name)
        return self._drafts[place]

    def commit(self, replaceable: set[Path]) -> None:
        """Move all drafts in, or none. The ``replaceable`` files go, and no other is touched.

        A folder that exists is filled, so it may be a mount point or the working directory.
        """
        emptied = set[Path]()
        with contextlib.ExitStack() as undo:
            for place, draft in sorted(self._drafts.items()):  # a folder moves before a file to lie in it
                attic = self._scratch(place)
                old = {file for file in replaceable if file.is_relative_to(place)}
                old -= self._drafts.keys() - {place}
                backups = {file: attic / str(number) for number, file in enumerate(old)}
                if draft.is_file():
                    with draft.open("rb+") as written:
                        os.fsync(written.fileno())
                for source, target in list(_moves(draft, place)):
                    _make_folder(target.parent, undo)
                    _move(source, target, backups.pop(target, None), undo)
                for file, backup in backups.items():
                    undo.callback(_put_back, backup, file)
                    file.rename(backup)
                    emptied.update(folder for folder in file.parents if place in folder.parents)
            undo.pop_all()
        for folder in sorted(emptied, reverse=True):
            with contextlib.suppress(OSError):  # it still holds something
                folder.rmdir()

    def _scratch(self, place: Path) -> Path:
        """A private folder on the same disk."""
        scratch = tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=nearest_existing_folder(place))
        return Path(self.enter_context(scratch))


def nearest_existing_folder(place: Path) -> Path:
    return next(folder for folder in (place, *place.parents) if folder.is_dir())


def _moves(draft: Path, place: Path) -> Iterator[tuple[Path, Path]]:
    if draft.is_dir() and place.is_dir() and not place.is_symlink():
        for child in draft.iterdir():
            yield from _moves(child, place / child.name)
    else:
        yield draft, place


def _make_folder(folder: Path, undo: contextlib.ExitStack) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent, undo)
        folder.mkdir()
        undo.callback(folder.rmdir)


def _move(draft: Path, place: Path, backup: Path | None, undo: contextlib.ExitStack) -> None:
    """Each way back is noted before its step, since an interrupt may come between the two."""
    if backup is not None and place.is_file():
        _copy_permissions(place, draft)
        undo.callback(_put_back, backup, place)
        try:
            os.link(place, backup)  # so that the name is never without a file
        except OSError:  # a disk that has no hard links
            place.rename(backup)
    elif os.path.lexists(place):
        raise FileExistsError(errno.EEXIST, "Something else is in the way", str(place))
    else:
        undo.callback(_put_back, place, draft)
    os.replace(draft, place)


def _put_back(moved: Path, origin: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.replace(moved, origin)


def _copy_permissions(old: Path, new: Path) -> None:
    with contextlib.suppress(OSError, AttributeError):  # a group that is not the user's, or Windows
        os.chown(new, -1, old.stat().st_gid)
    with contextlib.suppress(PermissionError):  # FAT has one mode for the whole disk
        shutil.copymode(old, new)
