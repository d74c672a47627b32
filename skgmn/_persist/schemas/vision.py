"""What is stored of `ImageEncoder`."""

from skgmn._persist.record import Record

RECORDS = [
    Record(
        "ImageEncoder",
        "_vision.estimator.ImageEncoder",
        "image_shape_ _network _n_features_out _checksum _own_processor _own_size",
    ),
    Record("conv4", "_vision.conv4.Conv4", "channels filters", weights="blocks.#.#"),
]
