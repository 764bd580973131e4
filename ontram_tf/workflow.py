"""One function per command. The command line and the scripts call only these."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from ontram_tf import results
from ontram_tf.data import registry
from ontram_tf.data.store import Volumes, build_store
from ontram_tf.errors import InputError, collected_warnings, listing, warn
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
    quality_sheet: Path | None
    warnings: list[str]


@dataclass(frozen=True)
class Finished:
    metrics: pd.DataFrame
    report: Path
    description: dict[str, Any]  # study.json


def prepare(study_file: File) -> Prepared:
    """Check the inputs, and build the volume store and its quality sheet."""
    study, folder = read_study(Path(study_file)), Path(study_file).parent
    with collected_warnings() as warnings:
        cohort = _checked_cohort(study, folder)
        volumes = _volumes(study, folder, cohort)
    if not (study.images and volumes):
        return Prepared(cohort, None, warnings)
    sheet = folder / study.images.store / f"{Path(study_file).stem}-quality.html"
    write_quality_sheet(sheet, cohort.ids, volumes, study.images.modality)
    return Prepared(cohort, sheet, warnings)


def run(
    study_file: File,
    out: File | None = None,
    *,
    changes: Sequence[Mapping[str, Any]] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    threads: int | None = None,
) -> Finished:
    """Prepare, fit, score and report, with `changes` laid over the study file. It resumes."""
    path, resources = Path(study_file), Resources(workers, scheduler, threads)
    study, out = read_study(path, *changes), Path(out or path.with_name(f"{path.stem}-results"))
    with collected_warnings() as warnings:
        cohort = _checked_cohort(study, path.parent)
        volumes = _volumes(study, path.parent, cohort) if study.reads_images else None
        plan = plan_study(study, cohort, volumes)
        description = {
            "outcome": study.outcome.column,
            "levels": [str(level) for level in cohort.levels],
            "cut": cohort.cut,
            "synthetic": study.synthetic,
            "settings": study.resolved(),
            "fingerprint": digest(fingerprint(cohort), cohort.cut, study.synthetic),
            "fits": [fit.name for fit in plan.fits()],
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
            "fits": [],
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


def _checked_cohort(study: Study, folder: Path) -> Cohort:
    cohort = load_cohort(study, folder)
    check_cohort(study, cohort)
    if len(with_gaps := cohort.predictors.columns[cohort.predictors.isna().any()]):
        warn(
            f"Gaps in {listing(with_gaps)} are imputed once. The odds ratios' intervals leave out "
            "that uncertainty."
        )
    return cohort


def _volumes(study: Study, folder: Path, cohort: Cohort) -> Volumes | None:
    if not (images := study.images):
        return None
    choice = {"series": images.series, "volume": images.volume}
    volumes = build_store(
        folder / images.store, cohort.scans, images.modality, images.grid, **choice
    )
    check_distinct(cohort, volumes, images.modality)
    return volumes


def _finish(out: Path, tables: dict[str, pd.DataFrame], warnings: list[str]) -> Finished:
    description = results.read_description(out)
    tables |= score_predictions(tables["predictions"], description["levels"], description["cut"])
    results.write_tables(out, tables)
    description["warnings"] = warnings
    results.write_description(out, description)
    return Finished(tables["metrics"], write_report(out), description)
