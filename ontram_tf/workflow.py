"""One function per command. The command line and the scripts call only these."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from ontram_tf import results
from ontram_tf.data import registry
from ontram_tf.data.store import Volumes, build_store
from ontram_tf.errors import InputError, collected_warnings
from ontram_tf.report.page import write_report
from ontram_tf.report.quality import write_quality_sheet
from ontram_tf.stats.scoring import score_predictions
from ontram_tf.study import collect
from ontram_tf.study.checks import check_cohort, check_distinct
from ontram_tf.study.cohort import Cohort, load_cohort
from ontram_tf.study.definition import Study, cut_index, read_study, write_study
from ontram_tf.study.describe import cohort_table
from ontram_tf.study.evaluation import read_predictions
from ontram_tf.study.fitting import Fitter
from ontram_tf.study.folder import claim
from ontram_tf.study.plan import digest, fingerprint, plan_study
from ontram_tf.study.runner import Resources, run_fits

File = str | PathLike[str]
_DEMO = {"members": 1, "training": {"epochs": 15, "patience": 6, "learning_rate": 1e-3}}


@dataclass(frozen=True)
class Prepared:
    cohort: Cohort
    volumes: Volumes | None
    quality_sheet: Path | None
    warnings: list[str]


@dataclass(frozen=True)
class Finished:
    metrics: pd.DataFrame
    report: Path
    description: dict[str, Any]  # study.json


def prepare(study_file: File) -> Prepared:
    """Check the inputs, and build the volume store and its quality sheet."""
    return _prepare(read_study(Path(study_file)), Path(study_file), read_scans=True)


def run(
    study_file: File,
    out: File | None = None,
    *,
    changes: Sequence[Mapping[str, Any]] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    threads: int | None = None,
    on_prepared: Callable[[Prepared], None] = lambda _: None,
) -> Finished:
    """Prepare, fit, score and report, with `changes` laid over the study file. It resumes."""
    path, resources = Path(study_file), Resources(workers, scheduler, threads)
    study, out = read_study(path, *changes), Path(out or path.with_name(f"{path.stem}-results"))
    on_prepared(prepared := _prepare(study, path, read_scans=study.reads_images))
    cohort, volumes = prepared.cohort, prepared.volumes
    with collected_warnings() as warnings:
        warnings += prepared.warnings
        plan = plan_study(study, cohort, volumes)
        description = {
            "outcome": study.outcome.column,
            "levels": [str(level) for level in cohort.levels],
            "cut": cohort.cut,
            "synthetic": study.synthetic,
            "settings": study.resolved(),
            "fingerprint": digest(fingerprint(cohort), cohort.cut, study.synthetic),
            "fits": {model: [fit.name for fit in fits] for model, fits in plan.by_fold.items()},
        }
        with claim(out, description):
            fitter = Fitter(cohort, volumes, out.resolve() / "models")
            fitter.folder.mkdir(exist_ok=True)
            run_fits(plan.fits(), fitter, resources)
            collect.repeat_warnings(plan, fitter)
            tables = collect.result_tables(study, plan, fitter) | {"cohort": cohort_table(cohort)}
            return _finish(out, tables, warnings)


def evaluate(
    predictions_file: File,
    out: File,
    *,
    levels: Sequence[str] | None = None,
    cut: str | None = None,
    synthetic: bool = False,
) -> Finished:
    """Score any table with `observed` and `p_<level>` columns, and draw its figures."""
    file = Path(predictions_file)
    if (
        not levels
        and file.name == "predictions.csv"
        and file.with_name(results.DESCRIPTION).exists()
    ):
        own = results.read_description(file.parent)
        levels, synthetic = own["levels"], synthetic or own["synthetic"]
        cut = cut or own["levels"][own["cut"]]
    with collected_warnings() as warnings:
        predictions, levels = read_predictions(file, levels)
        index = cut_index(tuple(levels), cut)
        description = {
            "outcome": "outcome",
            "levels": levels,
            "cut": index,
            "synthetic": synthetic,
            "settings": {"levels": levels, "cut": levels[index], "synthetic": synthetic},
            "fingerprint": digest(predictions.to_csv(index=False), index, synthetic),
            "fits": {},
        }
        with claim(Path(out), description):
            return _finish(Path(out), {"predictions": predictions}, warnings)


def demo(out: File) -> Finished:
    """Write a small synthetic cohort into `out`, and run all four models on it."""
    study_file = synthesise(out, patients=400, shape=(16, 16, 12), settings=_DEMO)
    return run(study_file, Path(out, "results"))


def synthesise(
    out: File,
    patients: int,
    shape: tuple[int, int, int],
    seed: int = 0,
    shuffle_images: bool = False,
    settings: Mapping[str, Any] | None = None,
) -> Path:
    """Write a synthetic cohort in the thesis's layout. Returns its study file."""
    from ontram_tf.data.synthetic import write_cohort

    study = registry.study_settings("patients.csv", "dicom/{id}", shape) | {"synthetic": True}
    write_cohort(Path(out), patients, shape, seed, shuffle_images)
    return declare_study(out, study | dict(settings or {}))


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


def _prepare(study: Study, path: Path, read_scans: bool) -> Prepared:
    with collected_warnings() as warnings:
        cohort = load_cohort(study, path.parent)
        check_cohort(study, cohort)
        if not (read_scans and (images := study.images)):
            return Prepared(cohort, None, None, warnings)
        store, choice = (
            path.parent / images.store,
            {"series": images.series, "volume": images.volume},
        )
        volumes = build_store(store, cohort.scans, images.modality, images.grid, **choice)
        check_distinct(cohort, volumes, images.modality)
    sheet = write_quality_sheet(
        store / f"{path.stem}-quality.html", cohort.ids, volumes, images.modality
    )
    return Prepared(cohort, volumes, sheet, warnings)


def _finish(out: Path, tables: dict[str, pd.DataFrame], warnings: list[str]) -> Finished:
    description = results.read_description(out)
    tables |= score_predictions(tables["predictions"], description["levels"], description["cut"])
    results.write_tables(out, tables)
    description["warnings"] = warnings
    results.write_description(out, description)
    return Finished(tables["metrics"], write_report(out), description)
