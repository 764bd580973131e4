"""CT-like heads around the template's brain: skull, scalp, ventricles, arteries and an infarct."""

from functools import cache

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from ontram_tf.data import resize
from ontram_tf.data.ct import template
from ontram_tf.data.synthetic.heads import ellipsoid

_FIELD_OF_VIEW = np.array([192.0, 228.0, 180.0])  # millimetres
_AIR, _INFARCT, _CLOT, _CONTRAST, _NOISE = -1000, -14, 40, 350, 2  # Hounsfield units
_LAYERS = ((0, 1, 2.5, 6, 8, 11, 13), (10, 10, 1100, 1100, 40, 40, _AIR))  # by mm from the brain
_ARTERY_RADIUS = 2.2
# Paths on the right, in the template's millimetres. A clot stops the flow to all of `_BEYOND`.
_BEFORE = (
    ((0, -20, -27), (0, -18, -16), (14, -22, -14), (22, -42, -6), (14, -76, 4)),  # posterior
    ((13, 0, -16), (3, 10, -8), (3, 36, 4), (3, 26, 26)),  # anterior
    ((14, -22, -14), (13, 0, -16), (20, 2, -15)),  # communicating, and the stump
)
_BEYOND = (
    ((20, 2, -15), (36, 4, -13), (42, -6, 0), (44, -28, 14), (50, -52, 24)),
    ((36, 4, -13), (40, 18, 0), (44, 26, 16)),
    ((36, 4, -13), (52, -10, -6), (56, -36, 2)),
)


def draw_ct_heads(
    aspects: int, is_occluded: bool, is_hyperdense: bool, side: int, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """The "ncct" and the "cta" on the template's grid. `side` is -1 for the left, 1 for right."""
    head, mm, before, beyond = _anatomy()
    if aspects < 10:
        radius = 14 * (10 - aspects) ** 0.42
        centre = np.array([38 * side, -8, 14]) + rng.uniform(-1, 1, 3) * (3, 12, 6)
        infarct = ellipsoid(mm, centre, radius * np.array([0.8, 1.25, 1]))
        is_tissue = (template.load()[1] > 0.5) & (head > 20) & (mm[..., 0] * side > 0)
        head = head + _INFARCT * infarct * is_tissue
    blocked = beyond * (is_occluded & (mm[..., 0] * side > 0))
    clot = is_hyperdense * blocked * (mm[..., 2] < -10)
    flow = np.maximum(before, beyond - blocked) * rng.uniform(0.8, 1.2)
    return {"ncct": head + _CLOT * clot, "cta": head + _CONTRAST * flow}


def draw_pose(sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """From the template's millimetres to the scanner's, for a head of these relative `sizes`."""
    turn = Rotation.from_euler("xyz", rng.uniform(-1, 1, 3) * (15, 8, 12), degrees=True)
    edges = turn.as_matrix() * sizes
    return from_matvec(edges, rng.uniform(-4, 4, 3) - edges @ template.CENTRE)


def scanned(
    head: np.ndarray, to_scanner: np.ndarray, voxel: float, rng: np.random.Generator
) -> nib.Nifti1Image:
    """The head as a scanner gives it."""
    shape = tuple(np.rint(_FIELD_OF_VIEW / voxel).astype(int))
    affine = resize.grid_affine(from_matvec(np.diag(_FIELD_OF_VIEW), -_FIELD_OF_VIEW / 2), shape)
    to_head = np.linalg.inv(to_scanner @ template.AFFINE) @ affine
    units = ndimage.affine_transform(head, to_head, output_shape=shape, order=1, cval=_AIR)
    noise = rng.normal(0, _NOISE, shape) * (units > _AIR + 1)  # Noisy air would not compress.
    return nib.Nifti1Image(np.rint(units + noise).astype("int16"), affine)


def stripped(
    head: np.ndarray, shape: tuple[int, int, int], rng: np.random.Generator
) -> nib.Nifti1Image:
    """The head's brain on a grid of `shape` over the template's box."""
    units = (head + rng.normal(0, _NOISE, head.shape)).clip(0) * _cavity()
    return nib.Nifti1Image(resize.resize(units, shape), resize.grid_affine(template.BOX, shape))


@cache
def _cavity() -> np.ndarray:
    """The brain with the cisterns at its base, where the arteries run."""
    brain = template.load()[1] > 0.5
    return brain | ndimage.binary_closing(brain, iterations=5)


@cache
def _anatomy() -> tuple[np.ndarray, ...]:
    """A healthy head, its voxels' millimetres, and the two sets of arteries from 0 to 1."""
    mm = apply_affine(template.AFFINE, np.moveaxis(np.indices(template.GRID), 0, -1))
    outside = np.interp(ndimage.distance_transform_edt(~_cavity(), 2), *_LAYERS)
    brain = np.interp(template.load()[0], (0.3, 0.6, 0.85), (6, 38, 30))  # fluid, grey, white
    return np.where(_cavity(), brain, outside), mm, _arteries(_BEFORE, mm), _arteries(_BEYOND, mm)


def _arteries(paths: tuple, mm: np.ndarray) -> np.ndarray:
    points = np.concatenate([np.linspace(path[:-1], path[1:], 40).reshape(-1, 3) for path in paths])
    tree = KDTree(np.concatenate([points, points * (-1, 1, 1)]))
    distances, _ = tree.query(mm, distance_upper_bound=2 * _ARTERY_RADIUS)
    return np.interp(distances, (_ARTERY_RADIUS - 1, _ARTERY_RADIUS + 1), (1, 0))
