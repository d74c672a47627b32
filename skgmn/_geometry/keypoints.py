"""Local features of a picture, and how many of them two pictures share."""

import dataclasses

import numpy as np
from PIL import Image


@dataclasses.dataclass
class Keypoints:
    """``poses`` (k, 4) holds x, y and size in units of the picture's side, and the angle in radians.

    ``descriptors`` (k, 128) are SIFT's bytes.
    """

    poses: np.ndarray
    descriptors: np.ndarray

    def roots(self) -> np.ndarray:
        """The descriptors as unit vectors whose distances are Hellinger's."""
        values = self.descriptors.astype(np.float32)
        return np.sqrt(values / np.maximum(values.sum(axis=1, keepdims=True), 1))


@dataclasses.dataclass(frozen=True)
class Matcher:
    """How keypoints are found and matched.

    Pictures are brought to ``area`` pixels, but enlarged by ``most_zoom`` at most: doubling a small one
    finds three times the keypoints. The strongest ``n_keypoints`` above ``contrast`` are kept. Two matches
    agree if each puts the other where it is, to within ``tolerance`` of their distance, unless they lie
    within ``same_spot`` of the picture's side.
    """

    area: int = 200 * 150
    most_zoom: float = 2.0
    n_keypoints: int = 500
    contrast: float = 0.02
    tolerance: float = 0.3
    same_spot: float = 0.02

    def keypoints(self, picture: np.ndarray) -> Keypoints:
        """The SIFT keypoints of a grey picture, whatever its units and exposure."""
        import cv2  # slow to import, and only photos need it

        zoom = min(self.most_zoom, np.sqrt(self.area / picture.size))
        height, width = (max(1, round(zoom * side)) for side in picture.shape)
        low, high = np.quantile(picture, [0.005, 0.995])
        levels = np.clip((picture - low) / (high - low or 1), 0, 1).astype(np.float32).round(5)
        resized = np.asarray(Image.fromarray(levels).resize((width, height), Image.Resampling.BICUBIC))
        sift = cv2.SIFT.create(self.n_keypoints, contrastThreshold=self.contrast)
        points, descriptors = sift.detectAndCompute(np.rint(255 * resized.clip(0, 1)).astype(np.uint8), None)
        if not points:
            return Keypoints(np.zeros((0, 4), np.float32), np.zeros((0, 128), np.uint8))
        side = np.sqrt(height * width)
        poses = np.array([(*p.pt, p.size, p.angle) for p in points]) / [side, side, side, 180 / np.pi]
        kept = np.lexsort((*poses.T, [-p.response for p in points]))[: self.n_keypoints]
        return Keypoints(poses[kept].astype(np.float32), descriptors[kept].astype(np.uint8))

    def match(self, a: Keypoints, b: Keypoints) -> float:
        """About how many keypoints two pictures share.

        Keypoints match if each is the other's likest. A match implies a turn and a zoom, and so says where
        the others should be. Among m true matches nearly all m³ triples agree, and among false ones hardly
        any: the count is the cube root of the agreeing triples. Unlike one fitted map, this allows parallax.
        """
        if not len(a.poses) or not len(b.poses):
            return 0.0
        likeness = a.roots() @ b.roots().T
        best = likeness.argmax(axis=1)
        mutual = likeness.argmax(axis=0)[best] == np.arange(len(best))
        (x, y, size, angle) = a.poses[mutual].T
        (x_to, y_to, size_to, angle_to) = b.poses[best[mutual]].T
        here = x + 1j * y
        there = x_to + 1j * y_to
        halfway = np.sqrt(size_to / size * np.exp(1j * (angle_to - angle)))[:, None]
        forward = (here[:, None] - here) * halfway
        backward = (there[:, None] - there) / halfway
        apart = (np.abs(forward) + np.abs(backward)) / 2
        fits = (np.abs(forward - backward) < self.tolerance * apart) & (apart > self.same_spot)
        agree = (fits & fits.T).astype(np.float32)
        return float(np.cbrt(((agree @ agree) * agree).sum(dtype=np.float64)))
