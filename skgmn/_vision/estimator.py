"""Turn images into rows."""

import os
import warnings
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, gen_batches
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from skgmn._common.device import CPU, evaluation_device, on_device, require_memory, resolve_device
from skgmn._common.estimator import AUTO, COUNT, RUN_CONSTRAINTS, Estimator, fitting
from skgmn._common.precision import full_precision
from skgmn._common.progress import progress
from skgmn._data.labels import check_labels
from skgmn._data.validation import auto, draw_seed, is_auto, warn_unused
from skgmn._vision import conv4, frozen
from skgmn._vision.hub import HubModel
from skgmn._vision.images import Images, Shape, shrunk

PIXELS_SIDE = 64
"""Small enough that thousands of frames fit in memory, and enough to order the benchmark's clips."""

HUB_BATCH = 8
"""Images that a Hugging Face model takes at once."""


class ImageEncoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Turn arrays of images, or image files, into rows for any estimator.

    Files may differ in size, colour mode and depth. They are turned upright and read one at a time.
    Integers are scaled to 0..1, by 65535 if they have 16 bits and else by 255. Floats stay as they are.

    Parameters
    ----------
    model : str, path or torch.nn.Module, default="pixels"
        ``"pixels"`` shrinks and flattens. ``"conv4"`` is the paper's four-block network, trained by
        ``fit(X, y)``; in a pipeline, wrap the trained encoder in ``FrozenEstimator``. A module takes
        float32 batches of shape (n, channels, height, width). Any other string or path is the name or
        folder of a Hugging Face vision model, and needs the ``vision`` extra. Neither is ever trained.
    size : int, (height, width) or "auto", default="auto"
        Every image is stretched to this; an integer means a square. ``"auto"`` keeps the median shape
        seen in ``fit``, shrunk to the area of 64 × 64 for ``"pixels"``, 84 × 84 for ``"conv4"`` and
        224 × 224 for a module. A Hugging Face model's own processor resizes and crops.
    max_iter : int or "auto", default="auto"
        Gradient steps for ``"conv4"``, of 128 images each. ``"auto"`` is ten passes over the images.
    device : str or torch.device, default="auto"
        ``"auto"`` is CUDA where there is one, else the CPU.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the training of ``"conv4"``.
    verbose : int, default=0
        Show progress bars.

    Attributes
    ----------
    image_shape_ : tuple of (height, width, channels)
        What every image is brought to. Under ``"pixels"``, ``row.reshape(image_shape_)`` is the image.

    Examples
    --------
    >>> import numpy as np
    >>> from skgmn import ImageEncoder
    >>> frames = np.zeros((10, 480, 640, 3), dtype=np.uint8)
    >>> ImageEncoder(size=(24, 32)).fit_transform(frames).shape
    (10, 2304)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "model": [str, os.PathLike, nn.Module],
        "size": [AUTO, COUNT, "array-like"],
        "max_iter": [AUTO, COUNT],
        **RUN_CONSTRAINTS,
    }
    _unsaved = ("_downloaded",)

    def __init__(
        self,
        *,
        model: str | os.PathLike[str] | nn.Module = "pixels",
        size: Any = "auto",
        max_iter: int | str = "auto",
        device: str | torch.device = "auto",
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.model = model
        self.size = size
        self.max_iter = max_iter
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    @fitting
    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the size of the images, and train or load the model.

        Parameters
        ----------
        X : array of shape (n, height, width) or (n, height, width, channels), or a list
            The list holds such images, Pillow images, or the paths of files.
        y : array-like of shape (n,), default=None
            The classes, for ``"conv4"``. Other models ignore it.

        Returns
        -------
        self
        """
        device = resolve_device(self.device, float64=False)
        images = Images(X)
        typical = images.typical_shape()
        if self.model != "conv4":
            warn_unused(self, ("max_iter",), "except by model='conv4'")
        self._network: nn.Module | str | None  # a Hugging Face model is kept by name
        self._downloaded: HubModel | None = None
        self._checksum: str | None = None  # of that model's weights
        self._own_processor = self._own_size = False  # whether its processor prepares, and resizes, images
        if self.model == "pixels":
            self._network = None
            self.image_shape_ = self._sized(shrunk(typical, PIXELS_SIDE))
        elif self.model == "conv4":
            self.image_shape_ = self._sized(shrunk(typical, conv4.SIDE, conv4.SHORTEST), conv4.SHORTEST)
            self._network = self._train(images, y, device)
        elif isinstance(self.model, nn.Module):
            self._network = frozen.frozen_copy(self.model).cpu()
            channels = frozen.expected_channels(self.model) or typical[2]
            self.image_shape_ = self._sized(shrunk((*typical[:2], channels), frozen.SIDE))
        else:
            self._network = os.fspath(self.model)
            self._download(self._network)
        network = self._module()
        self._n_features_out = _encode(network, self._read(network, images, slice(0, 1)), CPU).shape[1]
        return self

    def transform(self, X: Any) -> np.ndarray:
        """One row for each image.

        Parameters
        ----------
        X : array of images, or a list of images or files
            As in `fit`.

        Returns
        -------
        float32 ndarray of shape (n, n_features_out)
        """
        check_is_fitted(self)
        images = Images(X)
        device = evaluation_device(self.device, float64=False)
        network = self._module()
        require_memory(
            4.0 * len(images) * self._n_features_out, f"Encoding {len(images)} images", "Lower size."
        )
        if network is not None:
            network = on_device(network, device)
        rows = np.empty((len(images), self._n_features_out), np.float32)
        for block, batch in self._batches(network, images):
            rows[block] = _encode(network, batch, device)
        return rows

    def _download(self, name: str) -> None:
        self._downloaded = hub = HubModel(name)
        self._checksum = hub.checksum
        self._own_processor = hub.processor is not None
        self._own_size = self._own_processor and is_auto(self.size)
        self.image_shape_ = self._sized((*hub.size, frozen.expected_channels(hub) or 3))
        if hub.processor is None:
            warnings.warn(
                f"The image processor of model={name!r} could not be loaded, so images are only stretched "
                "and normalised. Most such processors need: pip install torchvision.",
                stacklevel=4,
            )

    def _module(self) -> nn.Module | None:
        if not isinstance(self._network, str):
            return self._network
        if getattr(self, "_downloaded", None) is None:
            hub = HubModel(self._network, self._own_processor)
            if self._checksum not in (None, hub.checksum):
                raise ValueError(
                    f"The weights of model={self._network!r} have changed since fit, so its rows would not "
                    "match the earlier ones. Restore them, or fit again, along with what uses its rows."
                )
            if self._own_processor and hub.processor is None:
                raise ImportError(
                    f"The image processor of model={self._network!r} was used in fit, and cannot be loaded "
                    "here. Most such processors need: pip install torchvision."
                )
            self._downloaded = hub
        return self._downloaded

    def _batches(self, network: nn.Module | None, images: Images) -> Iterator[tuple[slice, Any]]:
        if not isinstance(network, HubModel):
            return images.batches(self.image_shape_, self.verbose)
        blocks = progress(list(gen_batches(len(images), HUB_BATCH)), "images", self.verbose)
        return ((block, self._read(network, images, block)) for block in blocks)

    def _read(self, network: nn.Module | None, images: Images, block: slice) -> Any:
        """Some images, as ``network`` takes them."""
        indices = range(block.start, block.stop)
        if not isinstance(network, HubModel):
            return torch.cat([images.read(index, self.image_shape_) for index in indices])
        prepared = []
        for index in indices:
            height, width = (images.shapes[index].tolist() if self._own_size else self.image_shape_)[:2]
            image = images.read(index, (height, width, self.image_shape_[2]))
            prepared.append(network.prepare(image, self._own_size))
        return prepared

    def _sized(self, default: Shape, shortest: int = 1) -> Shape:
        """``default``, at ``size`` if that is set."""
        if is_auto(self.size):
            return default
        sides = np.asarray(self.size)
        if sides.shape not in ((), (2,)) or sides.dtype.kind not in "iu" or sides.min() < shortest:
            raise ValueError(
                f"size must be 'auto', an integer or (height, width), of at least {shortest} for this "
                f"model; got {self.size!r}."
            )
        height, width = np.broadcast_to(sides, 2).tolist()
        require_memory(12.0 * height * width * default[2], "One image", "Lower size.")
        return height, width, default[2]

    def _train(self, images: Images, y: Any, device: torch.device) -> conv4.Conv4:
        classes, codes = check_labels(self, y, len(images))
        if len(classes) < 2:
            raise ValueError("model='conv4' learns to tell classes apart, but y has one class. Use 'pixels'.")
        height, width, channels = self.image_shape_
        working = 6 * conv4.FILTERS * min(len(images), conv4.BATCH_SIZE)  # a batch's activations, per pixel
        for place in {CPU, device}:
            n_bytes = 4.0 * height * width * (len(images) * channels + working)
            require_memory(n_bytes, f"Training on {len(images)} images", "Lower size.", place)
        held = torch.empty(len(images), channels, height, width, dtype=torch.float32)
        for block, batch in images.batches(self.image_shape_, self.verbose):
            held[block] = batch
        n_steps = auto(self.max_iter, None)
        seed = draw_seed(self.random_state)
        return conv4.train_conv4(held, torch.from_numpy(codes), n_steps, device, seed, self.verbose)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.target_tags.required = self.model == "conv4"
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _encode(network: nn.Module | None, batch: Any, device: torch.device) -> np.ndarray:
    if network is None:
        return batch.permute(0, 2, 3, 1).flatten(1).numpy()
    is_hub = isinstance(network, HubModel)
    try:
        with torch.no_grad(), full_precision():
            output = network(batch if is_hub else batch.to(device).contiguous())
    except RuntimeError as error:
        shape = (len(batch), *(batch[0]["pixel_values"] if is_hub else batch).shape[1:])
        raise ValueError(
            f"model failed on a batch of shape {shape}: {error} Set size to what it expects."
        ) from error
    if not isinstance(output, Tensor) or output.shape[:1] != (len(batch),):
        raise TypeError(
            "model must return one tensor with a row for each image. Wrap it in a module that does."
        )
    if not output.isfinite().all():
        raise ValueError("model gave NaN or infinity. Check its weights, and scale the images to 0..1.")
    return output.reshape(len(batch), -1).cpu().numpy()
