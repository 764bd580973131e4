"""The ICBM 2009a template that nilearn ships, and the grids in its space."""

from functools import cache
from importlib.util import find_spec
from threading import Lock

import numpy as np
from nibabel.affines import from_matvec

from ontram_tf.data import resize
from ontram_tf.errors import InputError

FIELD_OF_VIEW = (182.0, 218.0, 182.0)
# Affines from the unit cube. Both are symmetric about the midline, x = 0.
BOX = from_matvec(np.diag(FIELD_OF_VIEW), [-91, -127, -73])
SLAB = from_matvec(np.diag([182.0, 218.0, 55.0]), [-91, -127, -27])  # what a projection covers
CENTRE = np.array([0.0, -22.0, 10.0])  # of the brain
GRID = (91, 109, 91)
AFFINE = resize.grid_affine(BOX, GRID)

_loading = Lock()  # Threads that import nilearn at once can meet half-made modules.


def default_grid(modality: str, projection: bool) -> tuple[int, int, int]:
    return (182, 218, 1 if projection else 182) if modality == "cta" else GRID


def load() -> tuple[np.ndarray, np.ndarray]:
    """On `GRID`, from 0 to 1: the T1 intensity, and each voxel's share of brain."""
    if not (find_spec("nilearn") and find_spec("SimpleITK")):
        raise InputError("registering a CT needs the extra `ct`. Run: pip install 'ontram-tf[ct]'")
    with _loading:
        return _load()


@cache
def _load() -> tuple[np.ndarray, np.ndarray]:
    from nilearn.datasets import load_mni152_template

    image = load_mni152_template(resolution=1)
    t1 = np.rint(image.get_fdata() * 255)  # Sums of whole numbers are exact in any order.
    t1, brain = (resize.resample(each, image.affine, BOX, GRID) for each in (t1, t1 > 0))
    return t1 / 255, brain
