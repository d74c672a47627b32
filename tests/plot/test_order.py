import numpy as np
import pytest
from PIL import Image
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skgmn
from skgmn import plot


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


def fitted(**attributes):
    """An orderer with these results."""
    model = skgmn.GenerativeMarkovOrderer(cyclic=attributes.pop("cyclic", False))
    attributes = {"branch": [0] * len(attributes["order"]), "branch_parents": [-1]} | attributes
    vars(model).update({f"{name}_": np.array(value) for name, value in attributes.items()})
    return model


def test_only_the_files_that_are_shown_are_read(ax, tmp_path):
    files = [tmp_path / f"{i}.png" for i in range(5)]
    for i, size in ((0, (3, 2)), (2, (3, 2)), (4, (6, 4))):
        Image.new("L", size, 51 * i).save(files[i])
    strip = plot.filmstrip(files, [4, 1, 0, 3, 2], n_frames=3, ax=ax)
    np.testing.assert_allclose(strip.get_array(), [np.repeat([0.8, 0, 0.4], 3)] * 2, atol=1e-6)
    with pytest.raises(ValueError, match=r"1\.png"):
        plot.filmstrip([str(file) for file in files], ax=ax)
    with pytest.raises(TypeError, match="glob"):
        plot.filmstrip(tmp_path, ax=ax)


@pytest.mark.parametrize(("cyclic", "pairs"), [(False, [[0, 3], [1, 4]]), (True, [[1, 4], [2, 3]])])
def test_joins_are_the_least_confident_links_within_sequences(ax, cyclic, pairs):
    model = fitted(
        order=[2, 0, 1, 3, 4],
        labels=[0, 0, 0, 1, 1],
        position=[0.4, 0.8, 0, 0, 0.5],
        confidence=[0.9, 0.2, 0, 0.3, 0.1 * cyclic],
        cyclic=cyclic,
    )
    images = np.arange(5).reshape(5, 1, 1)
    assert plot.joins(images, model, n_joins=2, ax=ax).get_array().tolist() == pairs
    with pytest.raises(ValueError, match="4 pictures"):
        plot.joins(images[:4], model, ax=ax)


def test_joins_follow_a_trees_branches(ax):
    tree = {"branch": [0, 1, 2, 1, 2], "branch_parents": [-1, 0, 0], "confidence": [0.9, 0.2, 0.1, 0, 0]}
    model = fitted(order=range(5), labels=[0] * 5, **tree)
    assert plot.joins(np.arange(5).reshape(5, 1, 1), model, ax=ax).get_array().tolist() == [
        [2, 1, 0],
        [4, 3, 1],
    ]


def test_an_interval_that_wraps_round_a_loop_gets_two_bars(ax):
    interval = [[0.2, 0.7], [0.9, 0.1]]
    model = fitted(order=[1, 0], position=[0.5, 0], position_interval=interval, reliability=0.5, cyclic=True)
    boxes = [path.get_extents() for path in plot.intervals(model, ax=ax).get_paths()]
    assert [(box.x0 + 0.5, box.y0, box.y1) for box in boxes] == [(0, 0.9, 1), (1, 0.2, 0.7), (0, 0, 0.1)]
