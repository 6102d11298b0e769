"""Image types and geometry."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]
"""`[height, width]` in grayscale or `[height, width, 3]` in RGB."""


@dataclass(frozen=True, slots=True, eq=False)
class FramePair:
    """An RGB video frame and a grayscale one about 0.1 s later, which shows what moves."""

    image: Image
    next_image: Image


@dataclass(frozen=True, slots=True)
class Box:
    """A square in pixels: the coordinates of its center, and the length of a side."""

    x: float
    y: float
    size: float

    def compute_iou(self, other: Box) -> float:
        """Return the area of the intersection with `other`, divided by that of the union."""
        width, height = (
            np.clip((self.size + other.size) / 2 - abs(offset), 0, min(self.size, other.size))
            for offset in (self.x - other.x, self.y - other.y)
        )
        return float(width * height / (self.size**2 + other.size**2 - width * height))


def convert_to_grayscale(image: Image) -> Image:
    import cv2

    return image if image.ndim == 2 else np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))


def crop_box(image: Image, box: Box, output_pixels: int, scale: float = 1.0) -> Image:
    """Crop and resize a square. Where it leaves the image, the border pixels are repeated.

    Args:
        image: The grayscale or RGB source.
        box: The region to crop.
        output_pixels: The side of the result.
        scale: Enlarges `box` about its center.
    """
    import cv2

    side = max(round(box.size * scale), 1)
    region = cv2.getRectSubPix(image, (side, side), (box.x - 0.5, box.y - 0.5))
    interpolation = cv2.INTER_AREA if side > output_pixels else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(region, (output_pixels,) * 2, interpolation=interpolation))
