"""Stacks of axial slices (n, rows, columns), shown as radiologists view them."""

from pathlib import Path

import nibabel as nib
import numpy as np
from PIL import Image

from ontram_tf.data.matching import natural
from ontram_tf.data.resize import resize
from ontram_tf.errors import InputError
from ontram_tf.limits import check_limit

_SUFFIXES = (".jpg", ".jpeg", ".png")


def picture_files(folder: Path) -> list[Path]:
    """In the order of their names, with 9 before 10."""
    files = (f for f in folder.glob("[!.]*") if f.suffix.lower() in _SUFFIXES)
    return sorted(files, key=lambda file: natural(file.name))


def read_pictures(files: list[Path], size: int) -> np.ndarray:
    if not files:
        raise InputError("the folder of pictures holds no JPG or PNG.")
    check_limit("the folder of pictures", files=len(files), voxels=len(files) * size**2)
    planes = []
    for number, file in enumerate(files, start=1):
        try:
            with Image.open(file, formats=["JPEG", "PNG"]) as picture:
                planes.append(resize(np.asarray(picture.convert("F")), (size, size)))
        except OSError, Image.DecompressionBombError:
            raise InputError(f"picture {number} is no whole JPG or PNG. Export it again.") from None
    return np.stack(planes)


def axial_slices(image: nib.Nifti1Image, size: int) -> np.ndarray:
    """A RAS image from the bottom up, with the front on top and the patient's right on the left."""
    slices = np.asarray(image.dataobj)[::-1, ::-1].T
    return resize(slices, (len(slices), size, size))
