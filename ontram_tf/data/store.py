"""The volume store: per patient, a network-ready `.npy` file and its facts, named by origin."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import compress
from pathlib import Path
from typing import Any, Literal

import numpy as np
from joblib import Parallel, cpu_count, delayed

from ontram_tf.data.channels import Facts, Millimetres, Source, assemble
from ontram_tf.data.ct import template
from ontram_tf.data.scans.headers import files_below
from ontram_tf.data.scans.nifti import b_value_file
from ontram_tf.errors import InputError
from ontram_tf.files import atomic, check_format, write_text
from ontram_tf.limits import LIMITS
from ontram_tf.progress import track

FORMAT = 1
_MOST_READERS = 8
_FILES_WORTH_PROCESSES = 10_000  # Reading DICOM headers holds the interpreter's lock.
_COVERED_QUANTILE = 0.9


@dataclass(frozen=True)
class Volumes:
    """A lazy array (n, x, y, z), with channels last if several: `volumes[i]` reads one."""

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

    def take(self, mask: np.ndarray) -> Volumes:
        files, digests = compress(self.files, mask), compress(self.digests, mask)
        return Volumes(tuple(files), tuple(digests), self.grid)


@dataclass(frozen=True)
class Stored:
    """The patients whose scans could be read, in the order given, and what failed for the rest."""

    volumes: Volumes
    facts: dict[str, Facts]
    field_of_view: Millimetres | None  # None where each scan keeps its own
    failures: dict[str, Sequence[str]] = field(default_factory=dict)

    def owners(self) -> dict[str, list[str]]:
        """The patients who have each different scan. Empty masks do not count."""
        owners = defaultdict(list)
        for patient, facts in self.facts.items():
            owners[facts.digest].append(patient)
        return {digest: patients for digest, patients in owners.items() if digest}

    @property
    def problems(self) -> list[str]:
        return [f"Patient {who!r}: {what}" for who, own in self.failures.items() for what in own]


def build_store(
    store: Path,
    scans: Mapping[str, Sequence[Source]],
    grid: tuple[int, ...],
    field_of_view: Millimetres | Literal["common", "own"] = "common",
) -> Stored:
    """Convert what the store lacks. The "common" field of view covers nine scans in ten."""
    _claim(store)
    origins = dict(zip(scans, _in_parallel(_origin, scans.values()), strict=True))
    files: dict[str, Path] = {}
    facts: dict[str, Facts] = {}
    failures: dict[str, Sequence[str]] = {}

    def convert(patients: list[str], extent: Millimetres | None, title: str) -> None:
        for patient in patients:
            recipe = json.dumps([FORMAT, origins[patient][0], grid, extent]).encode()
            files[patient] = store.resolve() / f"{hashlib.sha256(recipe).hexdigest()[:32]}.npy"
        new = [patient for patient in patients if not _is_stored(files[patient])]
        tasks = [(scans[patient], grid, extent, files[patient]) for patient in new]
        is_heavy = sum(origins[patient][1] for patient in new) > _FILES_WORTH_PROCESSES
        outcomes = track(_in_parallel(_add, tasks, is_heavy), title, len(new))
        failures.update((p, why) for p, why in zip(new, outcomes, strict=True) if why)
        for patient in patients:
            if patient in failures:
                facts.pop(patient, None)
            else:
                facts[patient] = Facts(
                    **json.loads(files[patient].with_suffix(".json").read_text())
                )

    if any(sources[0].wanted.in_template for sources in scans.values()):
        field_of_view = template.FIELD_OF_VIEW
    extent = None if isinstance(field_of_view, str) else tuple(map(float, field_of_view))
    convert(list(scans), extent, "Reading scans")
    if field_of_view == "common" and facts:
        own = {patient: tuple(each.field_of_view) for patient, each in facts.items()}
        covering = np.quantile(list(own.values()), _COVERED_QUANTILE, axis=0, method="higher")
        extent = tuple(covering.tolist())
        convert([p for p in own if own[p] != extent], extent, "Matching fields of view")

    stored = tuple(files[patient] for patient in facts)
    digests = tuple(hashlib.sha256(file.read_bytes()).hexdigest() for file in stored)
    channels = max(map(len, scans.values()), default=1)
    volumes = Volumes(stored, digests, grid if channels == 1 else (*grid, channels))
    return Stored(volumes, facts, extent, failures)


def _claim(store: Path) -> None:
    marker = store / "store.json"
    if marker.exists():
        check_format(store, json.loads(marker.read_text())["format"], FORMAT)
    else:
        write_text(marker, json.dumps({"format": FORMAT}))


def _in_parallel(
    function: Callable[[Any], Any], tasks: Iterable[Any], processes: bool = False
) -> Any:
    backend = "loky" if processes else "threading"
    parallel = Parallel(min(cpu_count(), _MOST_READERS), backend, return_as="generator")
    return parallel(map(delayed(function), tasks))


def _is_stored(file: Path) -> bool:
    return file.exists() and file.with_suffix(".json").exists()


def _add(task: tuple[Sequence[Source], tuple[int, ...], Millimetres | None, Path]) -> Sequence[str]:
    """Store one patient. Returns their problems."""
    sources, grid, extent, file = task
    try:
        volume, facts = assemble(sources, grid, extent)
    except InputError as error:
        return error.problems
    with atomic(file) as partial:
        np.save(partial, volume)
    write_text(file.with_suffix(".json"), json.dumps(asdict(facts)))
    return ()


def _origin(sources: Sequence[Source]) -> tuple[str, int]:
    """A hash of the scans' bytes, so that a copy is not converted anew; and the files' count."""
    paths = [source.path for source in sources]
    asked = [(paths.index(source.path), source.wanted.model_dump()) for source in sources]
    digest, count = hashlib.sha256(json.dumps(asked).encode()), 0
    for path in dict.fromkeys(paths):
        below = files_below(path) if path.is_dir() else [path, b_value_file(path)]
        files = list(filter(Path.is_file, below))
        digest.update(str(len(files)).encode())
        for file in files if len(files) <= LIMITS["files"] else ():
            with file.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
        count += len(files)
    return digest.hexdigest(), count
