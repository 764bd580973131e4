"""The commands that write a study file, for a user's table or for a cohort that we know."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ontram_tf.data import ct_registry, registry
from ontram_tf.data.tables import read_table
from ontram_tf.errors import InputError
from ontram_tf.stats.terms import THESIS_MODELS
from ontram_tf.study.starter import starter
from ontram_tf.study.study_file import read_study, write_study, write_unless_different
from ontram_tf.workflow.studies import File, Finished, Written, run

_DEMO = {
    "models": [*THESIS_MODELS, "SI-LSx-CSb"],
    "members": 1,
    "units": {"age": 10},
    "training": {"network": "compact"},
}


def init(
    table_file: File,
    out: File | None = None,
    *,
    outcome: str | None = None,
    images: File | None = None,
    **reading: str | None,
) -> Written:
    """Write a commented study file, by default beside the table. Its warnings are what to check.

    `images` is a pattern, or a folder with a DICOM folder per patient.
    """
    path = Path(out or Path(table_file).with_name("study.toml"))

    def relative(file: File) -> str:
        return Path(os.path.relpath(Path(file).resolve(), path.parent.resolve())).as_posix()

    pattern = images and relative(_pattern(images))
    table = read_table(Path(table_file), [outcome] if outcome else [], **reading)
    made = starter(table, {"table": relative(table_file), **reading}, outcome, pattern or None)
    write_unless_different(path, made.text)
    return Written(path, made.notes)


def demo(out: File) -> Finished:
    """Write a small synthetic cohort into `out`, and run a study on it."""
    study_file = synthesise(out, patients=400, shape=(16, 16, 12), settings=_DEMO)
    return run(study_file, Path(out, "results"))


def synthesise(
    out: File,
    patients: int,
    shape: tuple[int, int, int],
    seed: int = 0,
    shuffle_images: bool = False,
    settings: Mapping[str, Any] | None = None,
    pictures: bool = False,
) -> Path:
    """Write a synthetic cohort in the thesis's layout. Returns its study file."""
    from ontram_tf.data.synthetic import write_cohort
    from ontram_tf.data.synthetic.pictures import write_pictures

    study = registry.study_settings("patients.csv", "dicom/{id}", shape) | {"synthetic": True}
    write_cohort(Path(out), patients, shape, seed, shuffle_images)
    if pictures:
        write_pictures(Path(out))
    return declare_study(out, study | dict(settings or {}))


def synthesise_ct(out: File, patients: int, seed: int = 0) -> Path:
    """Write a synthetic cohort in the CT paper's layout. Returns its study file."""
    from ontram_tf.data.synthetic.ct import write_ct_cohort

    write_ct_cohort(out, patients, seed)
    scans = (f"scans/{{id}}/{modality}.nii.gz" for modality in ("ncct", "cta"))
    return declare_study(
        out, ct_registry.study_settings("patients.csv", *scans) | {"synthetic": True}
    )


def declare_ct_study(folder: File, table: File, ncct: File, cta: File) -> Path:
    """Write `folder/study.toml` for a table and scans in the CT paper's layout."""
    scans = (Path(_pattern(each)).absolute().as_posix() for each in (ncct, cta))
    return declare_study(folder, ct_registry.study_settings(str(Path(table).resolve()), *scans))


def _pattern(scans: File) -> File:
    """A folder stands for its subfolders, named by ID."""
    return scans if "{" in str(scans) else Path(scans, "{id}")


def declare_study(folder: File, settings: Mapping[str, Any]) -> Path:
    """Write `folder/study.toml`."""
    write_study(path := Path(folder, "study.toml"), settings)
    return path


def declare_registry_study(
    folder: File, table: File, scans: File, shape: tuple[int, int, int]
) -> Path:
    """Write `folder/study.toml` for a table and a folder of scans in the thesis's layout."""
    paths = Path(table).resolve(), Path(scans).resolve() / "{id}"
    return declare_study(folder, registry.study_settings(str(paths[0]), str(paths[1]), shape))


def check_outcome_levels(study_file: File, levels: Sequence[int]) -> None:
    if (found := read_study(Path(study_file)).outcome.levels) != tuple(levels):
        raise InputError(f"{study_file} has the outcome levels {list(found)}, not {list(levels)}.")
