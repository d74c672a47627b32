"""Pictures that are decoded each by itself, so that one can fail and leave the others sound."""

import contextlib
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import numpy as np

from skgmn._common.progress import progress
from skgmn._files.errors import UnreadableError, counted
from skgmn._files.source import Frames, name_of

Reader = Callable[[int], np.ndarray]

T = TypeVar("T")


class SeparateFrames(Frames):
    skip_bad = False

    @abstractmethod
    def _reader(self, size: tuple[int, int] | None) -> contextlib.AbstractContextManager[Reader]:
        """A function from a number in `kept` to that picture. It fails with an `UnreadableError`."""

    def pixels(self, rows: Iterable[int], size: tuple[int, int] | None = None) -> Iterator[np.ndarray]:
        with self._reader(size) as read:
            yield from (read(self.kept[row]) for row in rows)

    def verify(self, verbose: int = 0) -> None:
        """Decode every picture, to refuse or leave out those that fail."""
        self._keep(
            [row for row, _ in progress(self._decodable((1, 1)), "checking", verbose, len(self.names))]
        )

    def _admit(self, unreadable: dict[str, str], skip_bad: bool, verbose: int) -> None:
        """Take note of the files whose headers failed. A refusal also names those whose pixels would."""
        self.unreadable = unreadable
        self.skip_bad = skip_bad
        if unreadable and not skip_bad:
            self.verify(verbose)

    def _decodable(self, size: tuple[int, int]) -> Iterator[tuple[int, np.ndarray]]:
        with self._reader(size) as read:
            for row, number in enumerate(self.kept.tolist()):
                try:
                    yield row, read(number)
                except UnreadableError as error:
                    self.unreadable[self.names[row]] = error.fault

    def _keep(self, rows: list[int]) -> None:
        if self.unreadable and not (self.skip_bad and rows):
            refuse(self.path, self.unreadable, any_left=bool(rows))
        if self.unreadable:
            n = counted(len(self.unreadable), "picture")
            self._note(f"Went on without {n} of {self.path}: {_faults(self.unreadable)}.")
        super()._keep(rows)

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)


def read_headers(
    path: Path, files: list[Path], read: Callable[[Path], T], verbose: int
) -> tuple[dict[Path, T], dict[str, str]]:
    """What ``read`` gives for each file, and the faults of those on which it fails."""
    folder = path if path.is_dir() else path.parent
    headers = {}
    unreadable = {}
    for file in progress(files, "headers", verbose):
        try:
            headers[file] = read(file)
        except UnreadableError as error:
            unreadable[name_of(file, folder)] = error.fault
    if not headers:
        refuse(path, unreadable, any_left=False)
    return headers, unreadable


def refuse(path: Path, unreadable: dict[str, str], any_left: bool) -> NoReturn:
    them = "it" if len(unreadable) == 1 else "them"
    way_out = f"Replace {them}" + f", or go on without {them} with skip_bad=True" * any_left
    raise ValueError(f"In {path}, {_faults(unreadable)}. {way_out}.")


def _faults(unreadable: dict[str, str]) -> str:
    """Every name, and each fault once."""
    names = defaultdict[str, Any](list)
    for name, fault in sorted(unreadable.items()):
        names[fault].append(name)
    return "; ".join(f"{', '.join(group)} {fault}" for fault, group in names.items())
