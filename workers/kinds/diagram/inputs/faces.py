"""How much of an image a face covers. OpenCV comes with the extra `vision`."""

from importlib import import_module
from typing import TYPE_CHECKING

from workyard.workers.kinds.diagram.inputs.images import scaled

if TYPE_CHECKING:
    from PIL.Image import Image

_SEARCHED_SIDE = 480
# The detector needs some room around a face, which a tight portrait lacks.
_PADDING = 0.25


def face_share(image: "Image") -> float | None:
    """The share of the image under its largest face, or None if faces cannot be looked for here."""
    try:
        cv2, numpy = import_module("cv2"), import_module("numpy")
        detector = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_alt2.xml")
    except (ImportError, AttributeError):  # OpenCV 5 has no cascades
        return None
    gray = scaled(image, _SEARCHED_SIDE).convert("L")
    width, height = gray.size
    left, top = round(width * _PADDING), round(height * _PADDING)
    padded = cv2.copyMakeBorder(numpy.asarray(gray), top, top, left, left, cv2.BORDER_REPLICATE)
    areas = [
        max(0, min(x + w, left + width) - max(x, left)) * max(0, min(y + h, top + height) - max(y, top))
        for x, y, w, h in detector.detectMultiScale(padded, scaleFactor=1.1, minNeighbors=4, minSize=(32, 32))
    ]
    return round(float(max(areas, default=0)) / (width * height), 3)
