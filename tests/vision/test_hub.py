import json
import pickle
import sys

import numpy as np
import pytest
import torch
from PIL import Image

import skgmn
from skgmn import ImageEncoder

transformers = pytest.importorskip("transformers")

RNG = np.random.default_rng(0)
IMAGES = [
    RNG.integers(0, 256, shape, np.uint8) for shape in [(40, 60, 3), (50, 36, 3), (33, 47), (32, 32, 3)]
]
LAYERS = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
VIT = {"image_size": 32, "patch_size": 8, "initializer_range": 0.5, **LAYERS}
SQUARE = {"size": {"height": 32, "width": 32}, "image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.4]}
CROPPED = {"size": {"shortest_edge": 36}, "do_center_crop": True, "crop_size": {"height": 32, "width": 32}}
MOBILE = {"image_size": 32, "hidden_sizes": [8] * 3, "neck_hidden_sizes": [8] * 7, "initializer_range": 0.4}
TEXT = {**LAYERS, "vocab_size": 4, "bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}

MODELS = {  # the class, its configuration, its processor's, and the row that its makers would take
    "cropping": ("Dinov2Model", VIT, CROPPED, lambda model, x: model(x).pooler_output),
    "no pooler": ("ViTForImageClassification", VIT, SQUARE, lambda model, x: model.vit(x)[0][:, 0]),
    "masking": ("ViTMAEModel", VIT, SQUARE, lambda model, x: unmasked(model)(x)[0][:, 0]),
    "projecting": (
        "CLIPModel",
        {"vision_config": VIT, "text_config": TEXT, "projection_dim": 5},
        CROPPED,
        lambda model, x: model.visual_projection(model.vision_model(x).pooler_output),
    ),
    "projecting half": (
        "CLIPVisionModelWithProjection",
        {**VIT, "projection_dim": 5},
        CROPPED | {"image_processor_type": "CLIPImageProcessor"},
        lambda model, x: model(x).image_embeds,
    ),
    "BGR": ("MobileViTModel", MOBILE, CROPPED, lambda model, x: model(x).pooler_output),
    "any size": (
        "ResNetModel",
        {"embedding_size": 4, "hidden_sizes": [4], "depths": [1], "layer_type": "basic"},
        {"image_processor_type": "BitImageProcessor", "size": {"shortest_edge": 32}, "do_center_crop": False},
        lambda model, x: model(x).pooler_output.flatten(1),
    ),
}


def unmasked(model):
    model.config.mask_ratio = 0.0
    return model


def publish(folder, kind, seed=0):
    name, config, processor, _ = MODELS[kind]
    cls = getattr(transformers, name)
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        model = cls(cls.config_class(**config)).eval().requires_grad_(False)
    model.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return model


def own_rows(name, model, row, images):
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    pictures = [Image.fromarray(image).convert("RGB") for image in images]
    with torch.no_grad():
        return torch.cat([row(model, processor(p, return_tensors="pt")["pixel_values"]) for p in pictures])


def stretched(images):
    """Square images, with the normalisation of SQUARE."""
    scaled = (np.asarray(images) - SQUARE["image_mean"]) / SQUARE["image_std"]
    return torch.tensor(scaled).float().permute(0, 3, 1, 2)


@pytest.mark.parametrize("kind", MODELS)
def test_rows_are_those_of_the_models_own_processor_and_output(kind, tmp_path):
    expected = own_rows(tmp_path, publish(tmp_path, kind), MODELS[kind][3], IMAGES)
    assert expected.std(0).max() > 1e-3
    state, encoder = torch.get_rng_state(), ImageEncoder(model=tmp_path, device="cpu")
    np.testing.assert_allclose(encoder.fit_transform(IMAGES), expected, atol=1e-5, rtol=1e-4)
    assert torch.equal(torch.get_rng_state(), state)


def test_a_given_size_stretches_and_crops_nothing(tmp_path):
    model = publish(tmp_path, "cropping")
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(SQUARE | CROPPED))
    rows = ImageEncoder(model=tmp_path, size=(40, 60), device="cpu").fit_transform(IMAGES[:1])
    np.testing.assert_allclose(rows, model(stretched([IMAGES[0] / 255])).pooler_output, atol=1e-4)


def test_floats_are_bytes_on_another_scale_and_dim_images_keep_their_levels(tmp_path):
    model = publish(tmp_path, "no pooler")
    encoder, image = ImageEncoder(model=tmp_path, device="cpu").fit(IMAGES), IMAGES[3]
    np.testing.assert_array_equal(encoder.transform([image / 255]), encoder.transform([image]))
    expected = model.vit(stretched([image / 65535]))[0][:, 0]
    np.testing.assert_allclose(encoder.transform([image.astype(np.uint16)]), expected, atol=1e-4)
    with pytest.raises(ValueError, match=r"floats in 0\.\.1"):
        encoder.transform([image.astype(float)])


def test_a_saved_encoder_notices_other_weights(tmp_path):
    publish(tmp_path, "no pooler")
    encoder = ImageEncoder(model=str(tmp_path), device="cpu").fit(IMAGES)
    skgmn.save(encoder, tmp_path / "encoder.skgmn")
    assert len(pickle.dumps(encoder)) < 2000
    rows = skgmn.load(tmp_path / "encoder.skgmn").transform(IMAGES)
    np.testing.assert_array_equal(rows, encoder.transform(IMAGES))
    publish(tmp_path, "no pooler", seed=1)
    with pytest.raises(ValueError, match="have changed since fit"):
        skgmn.load(tmp_path / "encoder.skgmn").transform(IMAGES)


def test_an_encoder_of_format_1_keeps_its_stretching_and_its_unprojected_output(tmp_path):
    model = publish(tmp_path, "projecting")
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(SQUARE | CROPPED))
    parameters = {"model": str(tmp_path), "size": "auto", "max_iter": "auto", "device": "cpu"}
    fitted = {"_network": str(tmp_path), "image_shape_": (32, 32, 3), "_n_features_out": 8}
    encoder = ImageEncoder()
    encoder.__setstate__(
        {"format": 1, "attributes": parameters | fitted | {"random_state": None, "verbose": 0}}
    )
    pixels = ImageEncoder(size=32).fit_transform(IMAGES).reshape(-1, 32, 32, 3)
    expected = model.vision_model(stretched(pixels)).pooler_output
    np.testing.assert_allclose(pickle.loads(pickle.dumps(encoder)).transform(IMAGES), expected, atol=1e-4)


def test_a_processor_that_cannot_be_loaded_is_never_replaced_in_silence(tmp_path, monkeypatch):
    model = publish(tmp_path, "no pooler")
    stored = pickle.dumps(ImageEncoder(model=tmp_path).fit(IMAGES))

    def absent(*args, **kwargs):
        raise ImportError("torchvision")

    monkeypatch.setattr(transformers.AutoImageProcessor, "from_pretrained", absent)
    with pytest.raises(ImportError, match="pip install torchvision"):
        pickle.loads(stored).transform(IMAGES)
    with pytest.warns(UserWarning, match="only stretched"):
        rows = ImageEncoder(model=tmp_path, device="cpu").fit_transform(IMAGES[3:])
    np.testing.assert_allclose(rows, model.vit(stretched([IMAGES[3] / 255]))[0][:, 0], atol=1e-4)


def test_missing_and_damaged_weights_are_refused(tmp_path):
    with pytest.raises(ValueError, match="could not be loaded"):
        ImageEncoder(model=tmp_path).fit(IMAGES)
    config = publish(tmp_path, "cropping").config
    config.num_hidden_layers = 2
    config.save_pretrained(tmp_path)
    with pytest.raises(ValueError, match=r"lacks \d+ of its weights"):
        ImageEncoder(model=tmp_path).fit(IMAGES)
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(ValueError, match="could not be loaded"):
        ImageEncoder(model=tmp_path).fit(IMAGES)


def test_a_missing_package_is_named(tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text('{"architecture": "resnet18", "pretrained_cfg": {}}')
    if not transformers.utils.is_timm_available():
        with pytest.raises(ImportError, match="pip install timm"):
            ImageEncoder(model=tmp_path).fit(IMAGES)
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(ImportError, match=r"skgmn\[vision\]"):
        ImageEncoder(model="some/model").fit(IMAGES)


def test_dinov2_gives_its_own_rows():
    name = "facebook/dinov2-small"
    try:
        model = transformers.AutoModel.from_pretrained(name)
    except OSError:
        pytest.skip(f"{name} cannot be downloaded")
    expected = own_rows(name, model, MODELS["cropping"][3], IMAGES[:1])
    rows = ImageEncoder(model=name, device="cpu").fit_transform(IMAGES[:1])
    np.testing.assert_allclose(rows, expected, atol=1e-3)
