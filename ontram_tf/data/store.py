"""The volume store: one network-ready `.npy` file per scan, named by a hash of its origin."""

import hashlib
import json
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from ontram_tf.data.resize import resize, standardise
from ontram_tf.data.scans import Modality, b_value_file, read_scan
from ontram_tf.errors import InputError
from ontram_tf.files import atomic, check_format, write_text
from ontram_tf.progress import track

FORMAT = 1


@dataclass(frozen=True)
class Volumes:
    """A lazy array (n, x, y, z): `volumes[i]` reads one from disk."""

    files: tuple[Path, ...]
    digests: tuple[str, ...]  # of the voxels
    grid: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self), *self.grid)

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, position: int) -> np.ndarray:
        return np.load(self.files[position], allow_pickle=False)

    def take(self, mask: np.ndarray) -> "Volumes":
        files, digests = compress(self.files, mask), compress(self.digests, mask)
        return Volumes(tuple(files), tuple(digests), self.grid)


def build_store(
    store: Path,
    scans: Mapping[str, Path],
    modality: Modality,
    grid: tuple[int, ...],
    **choice: Any,
) -> Volumes:
    """Convert the scans that the store lacks, and list every patient's problem in one error.

    `choice` holds the `series` and `volume` of `read_scan`.
    """
    marker = store / "store.json"
    if marker.exists():
        check_format(store, json.loads(marker.read_text())["format"], FORMAT)
    else:
        write_text(marker, json.dumps({"format": FORMAT}))
    recipe = json.dumps([FORMAT, modality, grid, choice], sort_keys=True)

    def add(patient: str) -> tuple[Path, str] | str:
        try:
            file = store.resolve() / f"{_origin(scans[patient], recipe)}.npy"
            if not file.exists():
                scan = read_scan(scans[patient], modality, **choice)
                volume = resize(np.asarray(scan.dataobj), grid)
                volume = volume.clip(0, 1) if modality == "mask" else standardise(volume)
                with atomic(file) as partial:
                    np.save(partial, volume)
        except InputError as error:
            return f"Patient {patient!r}: {error}"
        return file, hashlib.sha256(file.read_bytes()).hexdigest()

    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
    try:
        results = list(track(pool.map(add, scans), "Reading scans", len(scans)))
    finally:
        pool.shutdown(cancel_futures=True)
    if problems := [result for result in results if isinstance(result, str)]:
        raise InputError("\n".join([f"{len(problems)} of {len(scans)} scans failed.", *problems]))
    files, digests = zip(*results, strict=True)
    return Volumes(files, digests, grid)


def _origin(scan: Path, recipe: str) -> str:
    """A hash of the scan's bytes, so that copying or touching a file converts nothing anew."""
    digest = hashlib.sha256(recipe.encode())
    for file in sorted(scan.rglob("*")) if scan.is_dir() else (scan, b_value_file(scan)):
        if file.is_file():
            digest.update(file.read_bytes())
    return digest.hexdigest()[:32]
