"""Hugging Face vision models: loading one whole, preparing its input, and choosing its output."""

from itertools import groupby
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from skgmn._vision.frozen import SIDE

BRIGHTEST = 1.5
"""Values beyond this are not rounding about 1, but another scale."""

DISPENSABLE = ("pooler", "mask_token", "num_batches_tracked")
"""Weights that a checkpoint may lack, since no row then depends on them."""

Inputs = dict[str, Tensor]
"""The keyword arguments of a model, for one image or a batch."""


class HubModel(nn.Module):
    """A model that gives one row per image. ``processor`` is its own, or ``None`` where that is unusable."""

    def __init__(self, name: str, own_processor: bool = True) -> None:
        super().__init__()
        self.model, missing, self.settings = _load(name)
        if needed := sorted(key for key in missing if not any(part in key for part in DISPENSABLE)):
            raise ValueError(
                f"model={name!r} lacks {len(needed)} of its weights, such as {needed[0]}, which would be "
                "random. Use a complete checkpoint."
            )
        self.pools = not any("pooler" in key for key in missing)  # a classifier's checkpoint has no pooler
        self.checksum = _checksum(self.model, missing)
        self.processor: Any = _load_processor(name) if own_processor else None
        projects = hasattr(self.model, "visual_projection") or hasattr(self.model, "text_model")
        if self.processor is None or not projects:
            self.model = getattr(self.model, "vision_model", self.model)
        self.eval().requires_grad_(False)

    @property
    def size(self) -> tuple[int, int]:
        """The height and width that the processor's settings name."""
        given = self.settings
        size = (given.get("do_center_crop") and given.get("crop_size")) or given.get("size") or SIDE
        if isinstance(size, dict):
            side = size.get("shortest_edge") or SIDE
            return size.get("height") or side, size.get("width") or side
        return size, size

    def prepare(self, image: Tensor, resize: bool) -> Inputs:
        """The inputs for one image of shape (1, channels, height, width), with values in 0..1."""
        if image.abs().max() > BRIGHTEST:
            raise ValueError(
                f"X holds values up to {image.abs().max():g}, but this model expects floats in 0..1, or "
                "integers. Scale the images."
            )
        if self.processor is None:
            given = self.settings if self.settings.get("do_normalize", True) else {}
            mean, std = (
                image.new_tensor(given.get(key, plain)).reshape(-1, 1, 1)
                for key, plain in (("image_mean", 0.0), ("image_std", 1.0))
            )
            return {"pixel_values": (image - mean) / std}
        levels = 255 * image[0].permute(1, 2, 0).clamp(0, 1).numpy()
        if np.abs(levels - levels.round()).max() < 1e-3:
            return self._process(levels, resize)
        # A processor works in bytes, which would leave a dim 16-bit image few levels. It is linear in them.
        gain = 255 / float(levels.max())
        inputs = self._process(gain * levels, resize)
        black = self._process(0 * levels, resize)
        return inputs | {"pixel_values": black["pixel_values"].lerp(inputs["pixel_values"], 1 / gain)}

    def _process(self, levels: np.ndarray, resize: bool) -> Inputs:
        pixels = levels.round().astype(np.uint8)
        picture = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        steps = () if resize else ("do_resize", "do_center_crop")
        skipped = {step: False for step in steps if getattr(self.processor, step, None)}
        return dict(self.processor(picture, return_tensors="pt", **skipped))

    def forward(self, prepared: list[Inputs]) -> Tensor:
        """The rows of prepared images. Some processors keep an image's proportions, so sizes may differ."""
        device = next(self.parameters()).device
        rows = []
        for _, run in groupby(prepared, lambda inputs: inputs["pixel_values"].shape):
            alike = list(run)
            batch = {key: torch.cat([inputs[key] for inputs in alike]).to(device) for key in alike[0]}
            rows.append(self._features(batch | {"pixel_values": batch["pixel_values"].float()}))
        return torch.cat(rows)

    def _features(self, batch: Inputs) -> Tensor:
        pixels = batch["pixel_values"]
        if self.model.config.model_type == "vit_mae":  # it shuffles its patches by the noise
            n_patches = self.model.embeddings.patch_embeddings.num_patches
            batch = batch | {"noise": torch.arange(n_patches).to(pixels).expand(len(pixels), -1)}
        output = getattr(self.model, "get_image_features", self.model)(**batch)
        if isinstance(output, Tensor):
            return output
        for key in ("image_embeds", "pooler_output") if self.pools else ():
            if getattr(output, key, None) is not None:
                return getattr(output, key)
        hidden = output.last_hidden_state
        return hidden[:, 0] if hidden.ndim == 3 else hidden.mean((2, 3))


def _load(name: str) -> tuple[Any, set[str], dict[str, Any]]:
    """The float32 model, the names of the weights that its checkpoint lacks, and its processor's settings."""
    try:
        import transformers
        from safetensors import SafetensorError
    except ImportError:
        raise ImportError(
            f"model={name!r} is taken as a Hugging Face model, which needs transformers: "
            "pip install transformers (skgmn[vision]). Built in are 'pixels' and 'conv4'."
        ) from None
    try:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        is_timm = config.model_type == "timm_wrapper"  # which keeps those settings in its configuration
        settings = {} if is_timm else transformers.ImageProcessingMixin.get_image_processor_dict(name)[0]
        if config.model_type == "vit_mae":
            config.mask_ratio = 0.0
        saved_as = (config.architectures or [""])[0]
        projects = saved_as.endswith("VisionModelWithProjection")  # AutoModel would drop the projection
        loader = getattr(transformers, saved_as) if projects else transformers.AutoModel
        with torch.random.fork_rng(devices=[]):  # missing weights are drawn from the global generator
            model, report = loader.from_pretrained(
                name, config=config, trust_remote_code=False, output_loading_info=True
            )
    except ImportError as error:
        raise ImportError(f"model={name!r} needs another package. {str(error).strip()}") from error
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise ValueError(
            f"model={name!r} could not be loaded as a Hugging Face vision model ({error}). Check the "
            "name or folder and the connection, or use 'pixels', 'conv4' or a torch module."
        ) from error
    return model.float(), set(report["missing_keys"]), settings


def _load_processor(name: str) -> Any:
    import transformers

    try:
        return transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
    except (ImportError, ValueError):  # some exist only for torchvision, or as code from the hub
        return None


def _checksum(model: nn.Module, missing: set[str]) -> str:
    """Sums over the bits of the weights. They ignore names and layout, which change with transformers."""
    statistics = [(key, value) for key, value in model.named_buffers() if "running_" in key]
    sums = np.zeros(2, np.uint64)
    for key, weight in [*model.named_parameters(), *statistics]:
        if key not in missing:
            bits = weight.detach().cpu().numpy().view(np.uint32).astype(np.uint64).ravel()
            sums += np.array([bits.sum(), (bits * bits).sum()])
    return f"{sums[0]:016x}{sums[1]:016x}"
