"""Self-contained HTML pages from the templates. Every value is escaped."""

import io
from base64 import b64encode
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import ArrayLike
from PIL import Image

from ontram_tf.files import write_text

_THUMBNAIL_PIXELS = 104


def write_page(path: Path, template: str, **values: Any) -> Path:
    loader = PackageLoader("ontram_tf.report")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.filters |= {kind: partial(_embedded, kind) for kind in ("png", "jpeg")}
    write_text(path, environment.get_template(template).render(values))
    return path


def thumbnail(plane: np.ndarray, window: ArrayLike, size: ArrayLike = (1, 1)) -> bytes:
    """A small JPEG from black to white over `window`. `size` is its width and height, up to 1."""
    grey = np.interp(plane, np.asarray(window), (0, 255)).astype("uint8")
    width, height = np.ceil(np.multiply(size, _THUMBNAIL_PIXELS)).astype(int).tolist()
    Image.fromarray(grey).resize((width, height)).save(jpeg := io.BytesIO(), "jpeg", quality=85)
    return jpeg.getvalue()


def _embedded(kind: str, picture: bytes) -> str:
    return f"data:image/{kind};base64,{b64encode(picture).decode()}"
