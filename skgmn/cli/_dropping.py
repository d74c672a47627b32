"""An input without the rows that its user dropped."""

import dataclasses
from collections.abc import Iterable, Iterator

import numpy as np

from skgmn._data.preparation import are_distances
from skgmn._files.pixels import Shape
from skgmn._files.samples import Samples
from skgmn._files.source import Frames


def without_dropped(source: Frames | Samples, kept: np.ndarray, metric: str) -> Frames | Samples:
    """``kept`` is a mask of the rows. The others stay in the table of results, with no position."""
    if kept.all():
        return source
    if isinstance(source, Frames):
        return KeptFrames(source, kept)
    rows = np.flatnonzero(kept)
    dropped = {int(source.places[row]): source.names[row] for row in np.flatnonzero(~kept)}
    data = source.data[rows]
    labels = source.feature_names
    if metric == "precomputed" or (metric == "auto" and source.adata is None and are_distances(source.data)):
        data = data[:, rows]
        labels = [labels[row] for row in rows]
    return dataclasses.replace(
        source,
        names=[source.names[row] for row in rows],
        data=data,
        feature_names=labels,
        places=source.places[rows],
        left_out=source.left_out | dropped,
    )


class KeptFrames(Frames):
    """Some pictures of a ``whole``, once they are shrunk. Outputs are written from the whole."""

    def __init__(self, whole: Frames, kept: np.ndarray) -> None:
        super().__init__(whole.path, whole.names, whole.shapes.tolist())
        self.whole = whole
        self.notes = whole.notes
        self.unreadable = whole.unreadable
        self.files = whole.files
        self.columns = dict(whole.columns)
        self._wanted = kept

    def shrink(self, size: int | None = None, verbose: int = 0, shape: Shape | None = None) -> np.ndarray:
        data = self.whole.shrink(size, verbose, shape)
        is_wanted = self._wanted[self.whole.kept]
        self._keep(self.whole.kept[is_wanted].tolist())
        return data[is_wanted]

    def pixels(self, rows: Iterable[int], size: tuple[int, int] | None = None) -> Iterator[np.ndarray]:
        return self.whole.pixels(np.searchsorted(self.whole.kept, self.kept[list(rows)]).tolist(), size)
