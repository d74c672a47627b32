import sys

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skgmn
from skgmn import plot

figure = pytest.importorskip("matplotlib.figure")


@pytest.fixture
def ax():
    drawing = figure.Figure(figsize=(3, 2))
    yield drawing.subplots()
    drawing.draw_without_rendering()


def test_a_filmstrip_shows_even_steps_along_the_order(ax):
    images = np.arange(9)[:, None, None] * np.ones((2, 3))
    strip = plot.filmstrip(images, [8, 0, 6, 1, 4, 2, 3, 5, 7], n_frames=3, ax=ax)
    assert strip.axes is ax
    assert strip.get_array().tolist() == [[8, 8, 8, 4, 4, 4, 7, 7, 7]] * 2
    assert [label.get_text() for label in ax.get_xticklabels()] == ["0", "4", "8"]


@pytest.mark.parametrize("white", [np.uint8(255), np.uint16(65535), 255.0, 1.0, True])
def test_colours_are_scaled_and_few_frames_are_not_repeated(ax, white):
    images = np.zeros((2, 1, 1, 3), np.asarray(white).dtype)
    images[1] = white
    assert plot.filmstrip(list(images), ax=ax).get_array().tolist() == [[[0, 0, 0], [1, 1, 1]]]


@pytest.mark.parametrize("cyclic", [False, True])
def test_a_path_joins_rows_within_their_sequence(ax, cyclic):
    X = np.column_stack([np.arange(6), np.arange(6) ** 2])
    links = plot.path(X, [4, 0, 2, 1, 5, 3], sequences=list("ababab"), cyclic=cyclic, ax=ax)
    drawn = {(a[0], b[0]) for a, b in links.get_segments()}
    assert drawn == {(4, 0), (0, 2), (1, 5), (5, 3)} | ({(2, 4), (3, 1)} if cyclic else set())
    assert list(links.get_array()) == ([0, 0.5, 1] if cyclic else [0, 1]) * 2


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, lambda X: X.reshape(-1, 2, 3)])
def test_a_flat_table_keeps_its_shape_in_the_projection(ax, form):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12, 2)) @ rng.normal(size=(2, 6))
    links = plot.path(form(X), np.arange(12), cyclic=True, ax=ax)
    np.testing.assert_allclose(pdist(np.array(links.get_segments())[:, 0]), pdist(X), atol=1e-6)


@pytest.mark.parametrize(
    "X", [np.ones((5, 4)), np.ones((1, 4)), np.arange(5)[:, None], np.eye(5, dtype=bool)]
)
def test_degenerate_tables_are_drawn(ax, X):
    segments = plot.path(X, np.arange(len(X)), ax=ax).get_segments()
    assert len(segments) == len(X) - 1
    assert np.isfinite(segments).all()


def test_confidence_follows_the_order_and_breaks_between_sequences(ax):
    t = np.tile(np.linspace(0, 3, 15), 2)
    sequences = np.repeat([0, 1], 15)
    X = np.column_stack([np.cos(t), np.sin(t), t + sequences / 20])
    pipeline = make_pipeline(StandardScaler(), skgmn.GenerativeMarkovOrderer(random_state=0))
    pipeline.fit(X, generativemarkovorderer__sequences=sequences)
    expected = pipeline[-1].confidence_.copy()
    expected[[14, 29]] = np.nan
    np.testing.assert_array_equal(plot.confidence(pipeline, ax=ax).get_ydata(), expected)


def test_confidence_needs_a_fitted_orderer(ax):
    with pytest.raises(NotFittedError):
        plot.confidence(skgmn.GenerativeMarkovOrderer(), ax=ax)
    with pytest.raises(TypeError, match="GenerativeMarkovOrderer"):
        plot.confidence(np.ones(3), ax=ax)


@pytest.mark.parametrize("order", [[0, 3], [-1, 0], [0.0, 0.5, 1.0], []])
def test_an_order_must_hold_row_numbers(ax, order):
    for draw in (plot.filmstrip, plot.path):
        with pytest.raises(ValueError, match="row numbers from 0 to 2"):
            draw(np.ones((3, 2, 2)), order, ax=ax)


def test_flattened_frames_are_refused(ax):
    with pytest.raises(ValueError, match="Reshape"):
        plot.filmstrip(np.ones((3, 4)), ax=ax)


def test_without_matplotlib_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    for draw in (plot.filmstrip, plot.path):
        with pytest.raises(ImportError, match=r"skgmn\[plot\]"):
            draw(np.ones((3, 2, 2)), [0, 1, 2])
