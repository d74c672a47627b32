"""Output that appears whole or not at all."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from skgmn._files.copies import check_replaceable


def check_targets(targets: dict[Path, bool], inputs: Sequence[Path], force: bool) -> None:
    """Refuse any target whose writing would lose something. ``targets`` says whether each is a folder."""
    for target, is_folder in targets.items():
        for source in inputs:
            if source.resolve().is_relative_to(target.resolve()):
                raise ValueError(f"Writing {target} would replace the input {source}. Choose another name.")
        if not os.access(parent := _existing_parent(target), os.W_OK | os.X_OK) or not parent.is_dir():
            raise ValueError(
                f"{target} cannot be written, since {parent} is no folder that you may write in."
            )
        if not target.exists():
            continue
        if not (target.is_dir() if is_folder else target.is_file()):
            raise ValueError(
                f"{target} exists and is no {'folder' if is_folder else 'file'}. Choose another name."
            )
        if is_folder:
            check_replaceable(target)
        if not force and (not is_folder or any(target.iterdir())):
            raise ValueError(f"{target} exists. Choose another name, or replace it with --force.")


@contextlib.contextmanager
def staged(targets: Sequence[Path]) -> Iterator[list[Path]]:
    """A stand-in to write for each target, on the same disk. If the block ends well, all move in."""
    places = [target.resolve() for target in targets]
    with contextlib.ExitStack() as cleanup:
        drafts = []
        for place in places:
            scratch = tempfile.TemporaryDirectory(prefix=".skgmn-", dir=_existing_parent(place))
            drafts.append(Path(cleanup.enter_context(scratch), place.name))
        yield drafts
        with contextlib.ExitStack() as undo:
            # A folder moves before any file that is to lie in it.
            for place, draft in sorted(zip(places, drafts, strict=True)):
                place.parent.mkdir(parents=True, exist_ok=True)
                if place.exists():
                    old = place.rename(draft.with_name("old" if draft.name != "old" else "older"))
                    undo.callback(old.rename, place)
                draft.rename(place)
                undo.callback(place.rename, draft)
            undo.pop_all()


def _existing_parent(target: Path) -> Path:
    return next(parent for parent in target.resolve().parents if parent.exists())
