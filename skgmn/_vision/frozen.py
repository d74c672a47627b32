"""Networks that others trained: a user's module, or a Hugging Face model."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

SIDE = 224
"""The size that most such networks were trained at."""

BRIGHTEST = 1.5
"""Values beyond this are not rounding about 1, but another scale."""


def frozen_copy(module: nn.Module) -> nn.Module:
    """A float32 copy in evaluation mode, so that the user's own module is never touched."""
    return copy.deepcopy(module).float().eval().requires_grad_(False)


def expected_channels(module: nn.Module) -> int | None:
    """1 or 3, where the module's first convolution says so."""
    first = next((layer for layer in module.modules() if isinstance(layer, nn.Conv2d)), None)
    return first.in_channels if first is not None and first.in_channels in (1, 3) else None


class HubModel(nn.Module):
    """A Hugging Face vision model behind its own normalisation, which gives one row per image."""

    def __init__(self, name: str) -> None:
        super().__init__()
        try:
            import transformers
        except ImportError:
            raise ImportError(
                f"model={name!r} is taken as a Hugging Face model, which needs transformers: "
                "pip install transformers (skgmn[vision]). Built in are 'pixels' and 'conv4'."
            ) from None
        try:
            settings = transformers.ImageProcessingMixin.get_image_processor_dict(name)[0]
            model, report = transformers.AutoModel.from_pretrained(
                name, trust_remote_code=False, output_loading_info=True
            )
        except (OSError, ValueError) as error:
            raise ValueError(
                f"model={name!r} could not be loaded as a Hugging Face vision model ({error}). Check the "
                "name or folder and the connection, or use 'pixels', 'conv4' or a torch module."
            ) from error
        self.model = getattr(model, "vision_model", model).float()
        # A classifier's checkpoint has no pooling layer, which then holds random weights.
        self.pools = not any("pooler" in key for key in report["missing_keys"])
        self.size = _input_size(settings)
        normalises = settings.get("do_normalize", True)
        self.mean, self.std = (
            torch.tensor(settings.get(key, plain) if normalises else plain).reshape(-1, 1, 1)
            for key, plain in (("image_mean", 0.0), ("image_std", 1.0))
        )
        self.eval().requires_grad_(False)

    def forward(self, images: Tensor) -> Tensor:
        if images.abs().max() > BRIGHTEST:
            raise ValueError(
                f"X holds values up to {images.abs().max():g}, but this model expects floats in 0..1, or "
                "integers. Scale the images."
            )
        output = self.model(pixel_values=(images - self.mean.to(images)) / self.std.to(images))
        if self.pools and getattr(output, "pooler_output", None) is not None:
            return output.pooler_output
        hidden = output.last_hidden_state
        return hidden[:, 0] if hidden.ndim == 3 else hidden.mean((2, 3))


def _input_size(settings: dict[str, Any]) -> tuple[int, int]:
    size = (settings.get("do_center_crop") and settings.get("crop_size")) or settings.get("size") or SIDE
    if isinstance(size, dict):
        side = size.get("shortest_edge") or SIDE
        return size.get("height") or side, size.get("width") or side
    return size, size
