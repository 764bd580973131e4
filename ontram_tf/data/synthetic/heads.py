"""DWI-like heads with a bright lesion, and their export as DICOM."""

from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid
from scipy.ndimage import gaussian_filter
from scipy.special import expit

_FIELD_OF_VIEW = np.array([192.0, 208.0, 150.0])  # millimetres
_BRAIN = np.array([68.0, 84.0, 60.0])  # semi-axes


def draw_head(grid: tuple[int, int, int], radius: float, rng: np.random.Generator) -> np.ndarray:
    """A RAS volume with a lesion of `radius` millimetres. The number of slices varies a little."""
    shape = (*grid[:2], grid[2] + int(rng.integers(0, 5)))
    axes = [(np.arange(n) + 0.5) / n - 0.5 for n in shape]
    mm = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1) * _FIELD_OF_VIEW - rng.normal(0, 2, 3)

    brain = ellipsoid(mm, np.zeros(3), _BRAIN * rng.uniform(0.94, 1.06, 3))
    texture = gaussian_filter(rng.normal(size=shape), 1.0)
    tissue = 1 + 0.06 * texture / texture.std()
    for side in (-1, 1):
        ventricle = np.array([7, 26, 10]) * rng.uniform(0.8, 1.3)
        tissue *= 1 - 0.7 * ellipsoid(mm, np.array([12 * side, 0, 8]), ventricle)
    if radius:
        centre = np.array([rng.choice([-1, 1]) * rng.uniform(20, 32), *rng.uniform(-22, 22, 2)])
        stretch = np.exp(rng.uniform(-0.15, 0.15, 3))
        lesion = ellipsoid(mm, centre, radius * stretch / np.cbrt(stretch.prod()))
        tissue += lesion * (2.2 - tissue)
    rician = np.hypot(brain * tissue + rng.normal(0, 0.04, shape), rng.normal(0, 0.04, shape))
    return (rician * rng.uniform(200, 600)).astype("uint16")


def ellipsoid(mm: np.ndarray, centre: np.ndarray, semi_axes: np.ndarray) -> np.ndarray:
    """From 1 inside to 0 outside, with a soft edge, at the points `mm` of shape (..., 3)."""
    depth = (1 - np.linalg.norm((mm - centre) / semi_axes, axis=-1)) * semi_axes.mean()
    return expit(depth / 1.5)


def write_dicom(folder: Path, volume: np.ndarray, patient: str) -> None:
    """One axial file per slice of a RAS `volume`, as a trace-weighted series of b = 1000."""

    def uid(*parts: object) -> str:
        return generate_uid(entropy_srcs=["ontram-tf synthetic", patient, *map(str, parts)])

    spacing = (_FIELD_OF_VIEW / volume.shape).round(4)
    corner = (-spacing * (np.array(volume.shape) - 1) / 2).round(4)
    header = Dataset()
    header.file_meta = FileMetaDataset()
    header.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    tags: dict[str, Any] = {
        "SOPClassUID": MRImageStorage,
        "PatientName": "SYNTHETIC",
        "PatientID": patient,
        "StudyInstanceUID": uid("study"),
        "SeriesInstanceUID": uid("series"),
        "FrameOfReferenceUID": uid("frame"),
        "StudyDate": "20000101",
        "StudyTime": "120000",
        "Modality": "MR",
        "Manufacturer": "ontram-tf",
        "SeriesNumber": 1,
        "SeriesDescription": "Synthetic DWI",
        "ImageType": ["DERIVED", "PRIMARY", "DIFFUSION", "TRACEW"],
        "ScanningSequence": "EP",
        "DiffusionBValue": 1000,
        "PatientPosition": "HFS",
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "PixelSpacing": [spacing[1], spacing[0]],
        "SliceThickness": spacing[2],
    }
    for keyword, value in tags.items():
        setattr(header, keyword, value)
    folder.mkdir(parents=True, exist_ok=True)
    # DICOM's axes run to the left and to the back, and its arrays are (row, column).
    for k, pixels in enumerate(volume[::-1, ::-1].T):
        header.InstanceNumber = k + 1
        header.SOPInstanceUID = uid(k)
        header.ImagePositionPatient = [*corner[:2], round(corner[2] + k * spacing[2], 4)]
        header.set_pixel_data(pixels.copy(), "MONOCHROME2", 16, generate_instance_uid=False)
        header.save_as(folder / f"{k + 1:03d}.dcm", enforce_file_format=True)
