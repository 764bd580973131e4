"""The affine transform from a CT's brain to the template's, and how far to trust it."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine, from_matvec, voxel_sizes
from scipy import ndimage

from ontram_tf.data.ct import template
from ontram_tf.data.scans.wanted import Unusable

# Lengths count in this many millimetres, so that a shift weighs as much as a turn or a stretch.
_UNIT = 50
_LEVELS = ((5.0, 5), (2.5, 3))  # blur in millimetres, and the template's voxels between samples
_USUAL_SIZE = 0.92  # The template is larger than most brains.
# Each pair is the least that passes without remark, and the least that passes at all.
_OVERLAP, _COVERAGE = (0.92, 0.85), (0.9, 0.7)
_SIZES, _MOST_STRETCH = (0.6, 1.3), 1.3
_LEAST_WHOLE_BRAIN = 900_000  # cubic millimetres
_INCOMPLETE = "misses much of the brain. Export all of the series, or choose another."


@dataclass(frozen=True)
class Registration:
    to_template: np.ndarray  # from the scan's millimetres
    overlap: float  # Dice of the two brains, over the scanned range
    coverage: float  # the share of the template's brain that was scanned
    doubts: list[str]


def register(head: nib.Nifti1Image, brain: np.ndarray, box: np.ndarray) -> Registration:
    """It draws nothing at random and uses one thread. The scan must cover the brain in `box`."""
    # Half a brain may defeat the search, or be stretched over the whole template.
    is_cut = brain[:, :, [0, -1]].sum(axis=(0, 1)).max() > brain.sum(axis=(0, 1)).max() / 2
    is_small = brain.sum() * abs(np.linalg.det(head.affine)) < _LEAST_WHOLE_BRAIN
    if is_cut and is_small:
        raise Unusable(_INCOMPLETE)
    look = _look(brain, np.asarray(head.dataobj), (5, 25))
    to_scan, cost = _search(look, head.affine)
    to_voxels = np.linalg.inv(head.affine) @ to_scan @ template.AFFINE
    found = ndimage.affine_transform(
        brain.astype("float32"), to_voxels, output_shape=template.GRID, order=1, cval=-1
    )
    is_scanned, found, expected = found >= 0, found > 0.5, template.load()[1] > 0.5
    both = (found & expected).sum()
    overlap = float(2 * both / max(found.sum() + (expected & is_scanned).sum(), 1))
    heights = apply_affine(np.linalg.inv(box) @ template.AFFINE, np.argwhere(expected))[:, 2]
    scanned = is_scanned[expected]
    coverage = float(min(scanned.mean(), scanned[(heights > 0) & (heights < 1)].mean()))

    sizes = np.linalg.svd(to_scan[:3, :3], compute_uv=False)
    is_head = np.linalg.det(to_scan) > 0 and _SIZES[0] < sizes[-1] <= sizes[0] < _SIZES[1]
    has_failed = overlap < _OVERLAP[1] or not is_head
    if coverage < _COVERAGE[1] and not has_failed:
        raise Unusable(_INCOMPLETE)
    if has_failed:
        raise Unusable(
            f"could not be registered (Dice {overlap:.2f}, {sizes[-1]:.2f} to {sizes[0]:.2f} "
            "times the template's size). Check its orientation and voxel size."
        )
    # A brain is oval enough to reach a fair Dice the wrong way round.
    if _search(look, np.diag([-1, -1, 1, 1]) @ head.affine)[1] < cost:
        raise Unusable(
            "fits the template better back to front, so its left and right are in doubt. "
            "Check its orientation."
        )
    doubts = {
        f"doubtful registration: Dice {overlap:.2f}": overlap < _OVERLAP[0],
        "doubtful registration: much stretched": sizes[0] > _MOST_STRETCH * sizes[-1],
        f"{1 - coverage:.0%} of the brain was not scanned": coverage < _COVERAGE[0],
    }
    held = [doubt for doubt, holds in doubts.items() if holds]
    return Registration(np.linalg.inv(to_scan), overlap, coverage, held)


def _search(look: np.ndarray, affine: np.ndarray) -> tuple[np.ndarray, float]:
    """From the template's millimetres to the scan's, and its cost. Pose and size come first."""
    import SimpleITK as sitk

    centre = template.CENTRE / _UNIT
    shift = apply_affine(affine, ndimage.center_of_mass(look)) / _UNIT - centre
    pose = sitk.Similarity3DTransform(_USUAL_SIZE, (0, 0, 1), 0, shift, centre)
    _improve(pose, look, affine, *_LEVELS[0])
    full = sitk.AffineTransform(pose.GetMatrix(), pose.GetTranslation(), centre)
    cost = _improve(full, look, affine, *_LEVELS[1])
    origin = np.multiply(full.TransformPoint((0, 0, 0)), _UNIT)
    return from_matvec(np.reshape(full.GetMatrix(), (3, 3)), origin), cost


def _improve(transform: Any, look: np.ndarray, affine: np.ndarray, blur: float, step: int) -> float:
    """Change the transform in place. Returns its cost."""
    import SimpleITK as sitk

    target, near_brain = (_image(each, template.AFFINE, step) for each in _target(blur, step))
    scan = _image(_blurred(look, affine, blur), affine)
    method = sitk.ImageRegistrationMethod()
    # Sums over several threads would differ in their last digits from machine to machine.
    method.SetNumberOfThreads(1)
    method.SetNumberOfWorkUnits(1)
    method.SetMetricAsMattesMutualInformation(24)
    method.SetMetricFixedMask(near_brain)
    method.SetMetricUseFixedImageGradientFilter(False)
    method.SetMetricUseMovingImageGradientFilter(False)
    # ITK's L-BFGS-B is quicker, but threads share its state, and its steps can leave the scan.
    method.SetOptimizerAsRegularStepGradientDescent(
        learningRate=blur / _UNIT, minStep=1e-3, numberOfIterations=50, relaxationFactor=0.6
    )
    method.SetInterpolator(sitk.sitkLinear)
    method.SetInitialTransform(transform, inPlace=True)
    try:
        method.Execute(target, scan)
    except RuntimeError:  # The search left the scan altogether.
        raise Unusable("could not be registered. Check its orientation and voxel size.") from None
    return method.GetMetricValue()


@cache
def _target(blur: float, step: int) -> tuple[np.ndarray, np.ndarray]:
    t1, brain = template.load()
    near_brain = ndimage.binary_dilation(brain > 0.5, iterations=2 * step).astype("uint8")
    return _blurred(_look(brain, t1, (0.3, 0.6)), template.AFFINE, blur), near_brain


def _look(
    brain: np.ndarray, values: np.ndarray, fluid_to_tissue: tuple[float, float]
) -> np.ndarray:
    """What a T1 and a CT agree on: nothing, fluid and tissue. Vessels and infarcts are tissue."""
    return brain * np.interp(values, fluid_to_tissue, (0.5, 1))


def _blurred(volume: np.ndarray, affine: np.ndarray, blur: float) -> np.ndarray:
    sigmas = blur / voxel_sizes(affine)
    return ndimage.gaussian_filter(volume, sigmas, mode="nearest", output="float32")


def _image(volume: np.ndarray, affine: np.ndarray, step: int = 1) -> Any:
    """Every `step`th voxel, symmetrically about the template's midline."""
    import SimpleITK as sitk

    image, voxel = sitk.GetImageFromArray(volume[::step, ::step, ::step].T), voxel_sizes(affine)
    image.SetSpacing(voxel * step / _UNIT)
    image.SetOrigin(affine[:3, 3] / _UNIT)
    image.SetDirection((affine[:3, :3] / voxel).ravel())
    return image
