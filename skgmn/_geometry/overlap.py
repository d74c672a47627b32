"""Distances between photos that show the same things in other places, from the keypoints that they share.

A step from one photo to another has the length ``log(own keypoints / shared keypoints)``. As in a random
walk, the squares of steps add up: two photos lie as far apart as the shortest chain of steps between them.
"""

import dataclasses
import warnings
from collections.abc import Sequence

import numpy as np
from scipy import linalg
from scipy.sparse import csgraph
from scipy.spatial.distance import cdist
from sklearn.preprocessing import normalize

from skgmn._common.settings import Run
from skgmn._data.table import distinct_rows
from skgmn._data.validation import Rows, as_dense
from skgmn._geometry.clusters import k_means
from skgmn._geometry.embedding import LANDMARKS, Embedding, classical_scaling
from skgmn._geometry.keypoints import Keypoints, Matcher
from skgmn._geometry.paths import quick_path, regret, squared_distances
from skgmn._geometry.pictures import Shape, alignment, details_of, grey, shorter_side
from skgmn._geometry.vectors import TINY

SMALLEST = 32
"""Pictures with a shorter side than this have too few keypoints."""

ALIGNED = 0.5
"""Down to this `alignment` pixels order frames as well as keypoints do, and far faster."""

UNALIGNED = 0.25
"""The details of photos taken a step apart correlate less than this."""

SHORTLIST = 16
"""Each photo is matched with only this many others, those likest by their summaries."""

N_WORDS = 128
"""The summaries' vocabulary."""

WORD_SAMPLE = 8000
"""The descriptors among which k-means finds it."""

WORD_ROUNDS = 5

PROBES = 20
"""Photos on which ``"auto"`` tries the keypoints."""

DETAILED = 60
"""Photos have hundreds of keypoints. Digits or other figures on a blank ground have fewer than this."""

CHANCE = 10.0
"""Unrelated photos share fewer keypoints than this."""

CLOSER = 1.5
"""Neighbours share this many times more than strangers."""

BLEND_POWER = 16
"""Photos that do not line up blur when mixed, so one that lies a sixth farther weighs a twelfth as much."""


@dataclasses.dataclass
class PhotoIndex:
    """Distinct photos in canonical order, as ``keypoints``, and the ``words`` that summarise them."""

    shape: Shape
    matcher: Matcher
    keypoints: list[Keypoints]
    words: np.ndarray
    shortlist: int

    @classmethod
    def of(cls, shape: Shape, matcher: Matcher, keypoints: list[Keypoints]) -> "PhotoIndex":
        rng = np.random.default_rng(0)
        roots = np.zeros((0, 128), np.float32)
        if len(keypoints) > SHORTLIST + 1:
            each = 1 + WORD_SAMPLE // len(keypoints)
            roots = np.concatenate([rng.permutation(photo.roots())[:each] for photo in keypoints])
        words = k_means(roots, N_WORDS, WORD_ROUNDS, rng)[0] if len(roots) > N_WORDS else roots
        return cls(shape, matcher, keypoints, words, SHORTLIST)

    def likest(self, photos: Sequence[Keypoints]) -> np.ndarray:
        """For each photo, the numbers of those here that are worth matching. One of these finds itself."""
        if not len(self.words):
            return np.tile(np.arange(len(self.keypoints)), (len(photos), 1))
        own = np.array([self._summary(photo) for photo in self.keypoints])
        centre = own.mean(axis=0)
        own = normalize(own - centre)
        likeness = np.array([own @ (self._summary(photo) - centre) for photo in photos])
        return np.argsort(-likeness, axis=1, kind="stable")[:, : self.shortlist + 1]

    def overlaps(self) -> bool:
        """Whether a typical photo shares far more with its likest than chance, and than strangers do.

        An object that only slides about shares everything with itself, wherever it is.
        """
        probes = np.arange(0, len(self.keypoints), 1 + len(self.keypoints) // PROBES)
        best = [
            max(self.matcher.match(self.keypoints[i], self.keypoints[j]) for j in others if j != i)
            for i, others in zip(probes, self.likest([self.keypoints[i] for i in probes]), strict=True)
        ]
        strangers = [self.keypoints[i - len(self.keypoints) // 2] for i in probes]
        usual = np.quantile(
            [self.matcher.match(self.keypoints[i], b) for i, b in zip(probes, strangers, strict=True)], 0.25
        )
        return bool(np.median(best) > max(CHANCE, CLOSER * usual))

    def _summary(self, photo: Keypoints) -> np.ndarray:
        """VLAD: for each word, the direction in which the descriptors nearest to it miss it."""
        roots = photo.roots()
        misses = np.zeros_like(self.words)
        if len(roots):
            nearest = (roots @ self.words.T - np.vecdot(self.words, self.words) / 2).argmax(axis=1)
            np.add.at(misses, nearest, roots - self.words[nearest])
        return normalize(misses).ravel()


@dataclasses.dataclass
class Overlap:
    """The fitted photos, what each shares with itself (``own``), and their squared distances."""

    index: PhotoIndex
    own: np.ndarray
    squares: np.ndarray
    embedding: Embedding

    @classmethod
    def fit(cls, rows: Rows, shape: Shape, run: Run) -> tuple["Overlap", np.ndarray]:
        if shorter_side(shape) < SMALLEST:
            raise ValueError(
                f"metric='overlap' needs images of {SMALLEST} pixels a side or more, as (n, h, w) or "
                f"(n, h, w, channels), but each row of X has the shape {shape}. skgmn.read gives such an "
                "array; or reshape an ImageEncoder's rows to its image_shape_."
            )
        photos, owner = _keypoints(rows, shape, Matcher(), run, LANDMARKS)
        fitted, table = cls.of(PhotoIndex.of(shape, Matcher(), photos), run)
        if len(photos) > 1 and not fitted.own.any():
            raise ValueError(
                "metric='overlap' finds no detail to match in these images. Use metric='euclidean'."
            )
        return fitted, table[owner]

    @classmethod
    def of(cls, index: PhotoIndex, run: Run) -> tuple["Overlap", np.ndarray]:
        photos = index.keypoints
        n = len(index.keypoints)
        listed = np.eye(n, dtype=bool)
        np.put_along_axis(listed, index.likest(photos), True, axis=1)
        pairs = np.triu(listed | listed.T)
        tasks = [(index.matcher, photos[i], [photos[j] for j in np.flatnonzero(pairs[i])]) for i in range(n)]
        shared = np.zeros((n, n))
        shared[pairs] = np.concatenate(run.map(_shared, tasks, "matching"))
        own = shared.diagonal().copy()
        steps = np.where(pairs, _squared_steps(shared, own[:, None], own), np.inf)
        chains = csgraph.dijkstra(csgraph.csgraph_from_dense(steps, null_value=np.inf), directed=False)
        squares = np.minimum(chains, _unrelated(index.matcher))
        embedding = classical_scaling(squares, 1)[0]
        return cls(index, own, squares, embedding), embedding.project(squares)

    def coordinates(self, rows: Rows, run: Run) -> np.ndarray:
        """Each photo's place, from the shortest chains that begin with a step to a fitted photo."""
        photos, owner = _keypoints(rows, self.index.shape, self.index.matcher, run)
        return self._place(photos, run)[owner]

    def among_themselves(self, rows: Rows, run: Run) -> tuple[np.ndarray, np.ndarray]:
        """The photos laid out by their own overlaps and turned to suit their `coordinates`; and those.

        Photos of another walk share nothing with the fitted ones, and would all get one place.
        """
        photos, owner = _keypoints(rows, self.index.shape, self.index.matcher, run)
        placed = self._place(photos, run)
        if len(photos) > LANDMARKS:
            warnings.warn(
                f"Over {LANDMARKS} photos are not matched with each other, but only with the fitted ones. "
                "If they show another scene, order them in parts.",
                UserWarning,
                stacklevel=2,
            )
            return placed[owner], placed[owner]
        index = PhotoIndex.of(self.index.shape, self.index.matcher, photos)
        own = Overlap.of(index, run)[1][:, : placed.shape[1]]
        centre = placed.mean(axis=0)
        left, _, right = linalg.svd(own.T @ (placed - centre), full_matrices=False)
        return (own @ left @ right + centre)[owner], placed[owner]

    def blend(self, places: np.ndarray, photos: np.ndarray, run: Run) -> np.ndarray:
        """A picture for each of the coordinates ``places``: a mix of the ``photos`` that lie nearest."""
        apart = cdist(places, self.coordinates(photos, run)) + TINY
        weights = (apart.min(axis=1, keepdims=True) / apart) ** BLEND_POWER
        return (weights / weights.sum(axis=1, keepdims=True)) @ photos

    def _place(self, photos: list[Keypoints], run: Run) -> np.ndarray:
        matcher = self.index.matcher
        likest = self.index.likest(photos)
        tasks = [
            (matcher, photo, [photo, *(self.index.keypoints[j] for j in others)])
            for photo, others in zip(photos, likest, strict=True)
        ]
        shared = np.array(run.map(_shared, tasks, "matching"))
        steps = _squared_steps(shared[:, 1:], shared[:, :1], self.own[likest])
        chains = [
            (step[:, None] + self.squares[via]).min(axis=0) for step, via in zip(steps, likest, strict=True)
        ]
        return self.embedding.project(np.minimum(chains, _unrelated(matcher)))


def fit_if_photos(rows: np.ndarray, shape: Shape, run: Run) -> tuple[Overlap, np.ndarray] | None:
    """`Overlap.fit`, if the pictures' pixels do not line up, and their keypoints give the better order."""
    if shorter_side(shape) < SMALLEST or len(rows) > LANDMARKS or alignment(rows, shape) >= ALIGNED:
        return None
    first = distinct_rows(rows)[0]
    probes = _keypoints(rows[first[:: 1 + len(first) // (PROBES // 4)]], shape, Matcher(), run)[0]
    if np.median([len(photo.poses) for photo in probes]) < DETAILED:
        return None
    photos, owner = _keypoints(rows, shape, Matcher(), run)
    index = PhotoIndex.of(shape, Matcher(), photos)
    if not index.overlaps():
        return None
    fitted, table = Overlap.of(index, run)
    return None if _pixels_order_better(rows[first], shape, table) else (fitted, table[owner])


def _pixels_order_better(rows: np.ndarray, shape: Shape, coordinates: np.ndarray) -> bool:
    """Each distance judges the other's order, and details that line up along theirs speak for the pixels.

    Keypoints also match in a texture that evolves, and all over a drawing, where they say little of time.
    """
    pixels = squared_distances(rows.astype(np.float64))
    overlaps = squared_distances(coordinates)
    by_pixels = quick_path(pixels)
    by_overlaps = quick_path(overlaps)
    details = details_of(rows[by_pixels], shape)
    lined_up = np.median(np.vecdot(details[1:], details[:-1])) - UNALIGNED
    return bool(regret(pixels, by_overlaps, by_pixels) + lined_up > regret(overlaps, by_pixels, by_overlaps))


def _keypoints(
    rows: Rows, shape: Shape, matcher: Matcher, run: Run, most: float = np.inf
) -> tuple[list[Keypoints], np.ndarray]:
    """The keypoints of the distinct photos, in canonical order, and each row's number among those."""
    first, owner = distinct_rows(rows)
    if len(first) > most:
        raise ValueError(
            f"metric='overlap' orders up to {most} distinct images at once, and X has {len(first)}. "
            "Order them in parts, or use metric='euclidean'."
        )

    def find(i: int) -> Keypoints:
        return matcher.keypoints(grey(as_dense(rows[[i]]), shape))

    return run.map(find, [(i,) for i in first], "keypoints"), owner


def _shared(matcher: Matcher, photo: Keypoints, others: list[Keypoints]) -> list[float]:
    return [matcher.match(photo, other) for other in others]


def _squared_steps(shared: np.ndarray, own: np.ndarray, other_own: np.ndarray) -> np.ndarray:
    """The richer photo sets the scale, or a blank one would lie near to all."""
    return np.log((1 + np.maximum(own, other_own)) / (1 + shared)) ** 2


def _unrelated(matcher: Matcher) -> float:
    return float(np.log1p(matcher.n_keypoints) ** 2)
