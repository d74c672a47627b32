"""ImageEncoder's models, and its place in scikit-learn."""

import copy
import pickle

import numpy as np
import pytest
import torch
from PIL import Image
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from torch import nn

from skgmn import GenerativeMarkovOrderer, GMNClassifier, ImageEncoder
from skgmn._vision.conv4 import _shifted
from skgmn.datasets import load_cockatoo
from skgmn.metrics import kendall_score

IMAGES = np.random.default_rng(0).integers(0, 256, (6, 20, 24, 3), dtype=np.uint8)
Y = np.arange(6) % 2


def module():
    return nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Dropout(), nn.AdaptiveAvgPool2d(2))


def encoders(**params):
    return [
        ImageEncoder(size=8, **params),
        ImageEncoder(model="conv4", max_iter=2, random_state=0, **params),
        ImageEncoder(model=module(), **params),
    ]


@pytest.mark.parametrize("encoder", encoders(device="cpu"), ids=["pixels", "conv4", "module"])
def test_clone_parameters_pickle_and_subsets(encoder):
    with pytest.raises(NotFittedError):
        clone(encoder).transform(IMAGES)
    params = encoder.get_params()
    rows = encoder.fit_transform(IMAGES, Y)
    assert all(value is params[name] for name, value in encoder.get_params().items())
    np.testing.assert_array_equal(clone(encoder).fit_transform(IMAGES, Y), rows)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(encoder)).transform(IMAGES), rows)
    np.testing.assert_allclose(encoder.transform(IMAGES[2:3]), rows[2:3], atol=1e-5)
    assert b"skgmn._" not in pickle.dumps(encoder)
    assert encoder.set_output(transform="pandas").transform(IMAGES).shape == rows.shape


def test_small_images_are_only_scaled_and_flattened():
    np.testing.assert_allclose(ImageEncoder().fit_transform(IMAGES), IMAGES.reshape(6, -1) / 255, rtol=1e-6)


def test_large_images_shrink_in_proportion_as_in_pillow():
    image = np.random.default_rng(0).random((270, 480), dtype=np.float32)
    encoder = ImageEncoder().fit([image])
    assert encoder.image_shape_ == (48, 85, 1)
    expected = Image.fromarray(image).resize((85, 48), Image.Resampling.BILINEAR)
    np.testing.assert_allclose(encoder.transform([image]).reshape(48, 85), expected, atol=1e-4)


def test_conv4_gives_the_papers_1600_features():
    encoder = ImageEncoder(model="conv4", size=84, max_iter=1).fit(IMAGES[:2], Y[:2])
    assert encoder.transform(IMAGES[:1]).shape == (1, 1600)


def test_conv4_learns_and_stays_frozen_before_the_classifier():
    digits = load_digits()
    images, y = digits.images[:400] / 16, digits.target[:400]
    before = torch.get_rng_state()
    with torch.no_grad():
        encoder = ImageEncoder(model="conv4", max_iter=40, random_state=0).fit(images[:60], y[:60])
    assert torch.equal(torch.get_rng_state(), before)
    rows = encoder.transform(images)
    assert NearestCentroid().fit(rows[:60], y[:60]).score(rows[60:], y[60:]) > 0.7
    base = GMNClassifier(max_iter=30, random_state=0).fit(rows[:60], y[:60])
    pipeline = make_pipeline(FrozenEstimator(encoder), GMNClassifier(pretrained=base))
    assert clone(pipeline).fit(images[:10], y[:10]).score(images[60:], y[60:]) > 0.6
    np.testing.assert_array_equal(encoder.transform(images), rows)


def test_training_shifts_are_slices_of_the_padded_image():
    images = torch.rand(20, 2, 25, 13, generator=torch.Generator().manual_seed(0))
    padded = nn.functional.pad(images, (1, 1, 2, 2), mode="replicate")
    moves = set()
    for shifted, whole in zip(_shifted(images, torch.Generator().manual_seed(0)), padded, strict=True):
        [move] = [
            (i, j) for i in range(5) for j in range(3) if shifted.equal(whole[:, i : i + 25, j : j + 13])
        ]
        moves.add(move)
    assert len(moves) > 5


def test_a_module_runs_in_evaluation_mode_and_is_left_alone():
    network = module()
    before = copy.deepcopy(network)
    rows = ImageEncoder(model=network, device="cpu").fit_transform(IMAGES[..., 0])
    assert network.training
    assert all(value.equal(before.state_dict()[name]) for name, value in network.state_dict().items())
    expected = before.eval()(torch.tensor(IMAGES[:, None, ..., 0] / 255).float().expand(-1, 3, -1, -1))
    np.testing.assert_allclose(rows, expected.flatten(1).detach(), atol=1e-6)


def test_a_folder_of_frames_comes_out_in_order(tmp_path):
    frames = load_cockatoo().images[:40]
    times = np.random.default_rng(0).permutation(40)
    for number, time in enumerate(times):
        Image.fromarray(np.uint8(frames[time] / frames.max() * 255)).save(tmp_path / f"{number:02}.png")
    pipeline = make_pipeline(ImageEncoder(), GenerativeMarkovOrderer(random_state=0))
    assert kendall_score(times, order=pipeline.fit_transform(sorted(tmp_path.iterdir()))) > 0.95


@pytest.mark.parametrize(
    ("params", "y", "message"),
    [
        ({"model": "conv4"}, None, "requires y"),
        ({"model": "conv4"}, np.zeros(6), "one class"),
        ({"model": "conv4", "size": 8}, Y, "at least 16"),
        ({"model": "conv4", "size": 20_000}, Y, "GB.*Lower size"),
        ({"size": 10**6}, None, "GB.*Lower size"),
        ({"size": (1, 2, 3)}, None, "size must be"),
        ({"device": "cuda:99"}, None, "not available"),
        ({"model": nn.Sequential(nn.Flatten(), nn.Linear(5, 2))}, None, "Set size"),
        ({"model": nn.AdaptiveMaxPool2d(1, return_indices=True)}, None, "one tensor"),
        ({"model": nn.Threshold(2, np.nan)}, None, "NaN"),
    ],
)
def test_refusals_name_their_cause_and_leave_nothing_behind(params, y, message):
    encoder = ImageEncoder(**params)
    with pytest.raises((ValueError, TypeError), match=message):
        encoder.fit(IMAGES, y)
    assert vars(encoder).keys() == vars(ImageEncoder()).keys()


@pytest.mark.cuda
@pytest.mark.parametrize("encoder", encoders(device="cuda"), ids=["pixels", "conv4", "module"])
def test_an_encoder_fitted_on_cuda_works_without_it(encoder):
    rows = encoder.fit_transform(IMAGES, Y)
    elsewhere = pickle.loads(pickle.dumps(encoder)).set_params(device="cuda:99")
    np.testing.assert_allclose(elsewhere.transform(IMAGES), rows, atol=1e-2)
