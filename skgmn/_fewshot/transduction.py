"""Let the queries help each other: a random walk carries the labels, and the class means follow."""

import dataclasses

import numpy as np
from scipy import linalg, optimize, sparse, special
from sklearn.preprocessing import normalize

from skgmn._geometry.neighbours import nearest_rows


@dataclasses.dataclass(frozen=True)
class Walk:
    """Chosen on the validation classes of miniImageNet and of grocery photos, in even and uneven tasks."""

    height: float = 0.25
    """Angles are seen from this far above the centre, in typical lengths, so that length counts too."""
    n_close: int = 5
    """Two rows that are each among so many nearest of the other show a step within a class."""
    whitening: float = 40.0
    """A direction that holds one part in this many of those steps' variance has its own halved."""
    n_neighbours: int = 10
    """The rows to which the walk can step. The k-th nearest has a weight of 1 / k."""
    one_way: float = 0.1
    """The weight of a link that only one of its rows makes. Such links often cross between classes."""
    onward: float = 0.9
    """The chance that the walk goes on after each step."""
    n_steps: int = 25
    """By then nearly all walks have ended."""
    stray_visits: float = 0.004
    """Added to every count of visits, so that the means decide where no walk arrives."""
    smoothing: float = 0.6
    """The share of a query that its neighbours replace."""
    n_smoothing_steps: int = 3
    """More reach into other classes."""
    concentration: float = 14.0
    """The log-likelihood that a unit of cosine to a class's mean is worth."""
    query_weight: float = 0.07
    """What a query counts for in a class's mean, beside a labelled row. Its label is only a guess."""
    share_power: float = 0.7
    """The power of the classes' estimated shares, which at 1 would feed on themselves."""
    share_prior: float = 30.0
    """Their pseudo-count."""
    n_rounds: int = 10
    """By then the means have all but settled."""
    one_cluster: float = 2.5
    """Queries whose shared offset is this many times the variance between their classes are one cluster."""
    queries_per_class: float = 5.0
    """With fewer, neighbours are often of other classes, and the walk's say shrinks with the square."""
    mended: float = 0.1
    """The share of errors that the walk mends. It is that much surer than the queries are on their own."""


@dataclasses.dataclass
class Transduction:
    """The ``labelled`` rows' states and class ``codes``, and how to walk among them and the queries.

    Where the labelled rows are too few to span what the queries vary in, up to ``n_added`` of the
    queries' own principal components join the coordinates. Each state's column counts by its weight.
    """

    labelled: np.ndarray
    codes: np.ndarray
    weights: np.ndarray
    n_added: int
    walk: Walk

    def scores(self, queries: np.ndarray, alone: np.ndarray) -> np.ndarray:
        """The (n_queries, n_classes) scores of states that score ``alone`` when each is on its own.

        The queries' added components, in which the labelled rows are zero, come last.
        """
        walk = self.walk
        n_labelled, n_columns = self.labelled.shape
        say = min(1.0, (len(queries) - 1) / (walk.queries_per_class * alone.shape[1])) ** 2
        states = np.vstack([np.pad(self.labelled, [(0, 0), (0, queries.shape[1] - n_columns)]), queries])
        states[:, :n_columns] *= self.weights
        points = _directions(states, walk.height)
        if not say or not np.ptp(points, axis=0).any():
            return alone
        points = whiten_steps(points, walk.n_close, say * walk.whitening)
        links = link(points, walk)
        members = np.eye(alone.shape[1])[self.codes]
        evidence = np.log(visits(links, members, walk)[n_labelled:] + walk.stray_visits)
        smoothed = _smooth(points, links, walk)[n_labelled:]
        together = _follow(smoothed, members.T @ points[:n_labelled], evidence, walk)
        confidence = 1 - (1 - walk.mended) * (1 - _confidence(alone))
        return say * _tempered(together, confidence) + (1 - say) * alone


def _directions(states: np.ndarray, height: float) -> np.ndarray:
    typical = np.sqrt(np.vecdot(states, states).mean())
    return normalize(np.c_[states, np.full(len(states), height * typical)])


def _nearest(points: np.ndarray, k: int) -> sparse.csr_array:
    """For each row, 1 / rank at its ``k`` nearest."""
    neighbours = nearest_rows(points, k, np.random.default_rng(0))[0]
    n, k = neighbours.shape
    weights = np.tile(1 / np.arange(1, k + 1), n)
    return sparse.csr_array((weights, neighbours.ravel(), k * np.arange(n + 1)), shape=(n, n))


def whiten_steps(points: np.ndarray, n_close: int, strength: float) -> np.ndarray:
    """Shrink the directions in which close rows differ, since those vary within a class."""
    nearest = _nearest(points, n_close)
    first, second = sparse.triu(nearest * nearest.T).nonzero()
    steps = points[first] - points[second]
    scatter = steps.T @ steps
    covariance = np.eye(len(scatter)) + strength * scatter / (scatter.trace() + np.finfo(float).eps)
    root = linalg.cholesky(covariance, lower=True)
    return normalize(linalg.solve_triangular(root, points.T, lower=True).T)


def link(points: np.ndarray, walk: Walk) -> sparse.csr_array:
    """The symmetric weights in proportion to which the walk steps."""
    nearest = _nearest(points, walk.n_neighbours)
    return walk.one_way * (nearest + nearest.T) / 2 + (1 - walk.one_way) * (nearest * nearest.T).sqrt()


def visits(links: sparse.csr_array, members: np.ndarray, walk: Walk) -> np.ndarray:
    """How often walks from each class's labelled rows, which are the first rows, pass each row.

    As in label spreading, a row with many links counts for less, and so does a class that spreads widely.
    """
    scale = sparse.diags_array(links.sum(axis=1) ** -0.5)
    moves = walk.onward * scale @ links @ scale
    start = np.pad(members / members.sum(axis=0), [(0, links.shape[0] - len(members)), (0, 0)])
    passed = start
    for _ in range(walk.n_steps):
        passed = start + moves @ passed
    return passed / np.sqrt(passed.sum(axis=0))


def _smooth(points: np.ndarray, links: sparse.csr_array, walk: Walk) -> np.ndarray:
    """The expected direction at the end of a short walk from each row."""
    moves = sparse.diags_array(walk.smoothing / links.sum(axis=1)) @ links
    walked = points
    for _ in range(walk.n_smoothing_steps):
        walked = (1 - walk.smoothing) * points + moves @ walked
    return normalize(walked)


def _follow(queries: np.ndarray, totals: np.ndarray, evidence: np.ndarray, walk: Walk) -> np.ndarray:
    """Expectation–maximisation of the classes' mean directions and shares, from their labelled ``totals``."""
    unmoved = evidence + walk.concentration * queries @ normalize(totals).T
    scores = unmoved
    for _ in range(walk.n_rounds):
        members = special.softmax(scores, axis=1)
        means = normalize(totals + walk.query_weight * members.T @ queries)
        shares = walk.share_power * np.log(members.sum(axis=0) + walk.share_prior)
        scores = evidence + walk.concentration * queries @ means.T + shares
    return unmoved if is_one_cluster(queries, special.softmax(scores, axis=1), walk.one_cluster) else scores


def is_one_cluster(queries: np.ndarray, members: np.ndarray, ratio: float) -> bool:
    """Whether the queries look like a single class, into which every class's mean would be drawn."""
    offset = queries.mean(axis=0)
    between = ((members.T @ (queries - offset)) ** 2).sum(axis=1) / (members.sum(axis=0) + 1e-12)
    return bool(offset @ offset >= ratio * between.sum() / len(queries))


def _confidence(scores: np.ndarray) -> float:
    return float(special.softmax(scores, axis=1).max(axis=1).mean())


def _tempered(scores: np.ndarray, confidence: float) -> np.ndarray:
    """Lowered to this mean ``confidence``: means that follow the rows they score make them too sure."""
    if not _confidence(0 * scores) < confidence < _confidence(scores):
        return scores
    return scores * optimize.brentq(lambda factor: _confidence(factor * scores) - confidence, 0, 1)
