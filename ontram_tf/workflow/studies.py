"""The commands that take a study from its file to its report."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from ontram_tf import results
from ontram_tf.csv_files import read_csv
from ontram_tf.data.store import Stored
from ontram_tf.errors import InputError, collected_warnings
from ontram_tf.report.page import write_report
from ontram_tf.report.quality import write_quality_sheet
from ontram_tf.stats.scoring import score_predictions
from ontram_tf.study import collect, descriptions, explanation
from ontram_tf.study.checks import check_apart
from ontram_tf.study.cohort import Cohort
from ontram_tf.study.definition import Study
from ontram_tf.study.describe import cohort_tables
from ontram_tf.study.evaluation import read_predictions
from ontram_tf.study.final_models import FinalModels
from ontram_tf.study.fitting import Fitter
from ontram_tf.study.folder import claim
from ontram_tf.study.other_cohorts import external_study
from ontram_tf.study.plan import plan_study
from ontram_tf.study.preparation import Patients, find_weights, prepare_patients
from ontram_tf.study.runner import Resources, run_fits
from ontram_tf.study.sections import cut_index
from ontram_tf.study.study_file import read_study

File = str | PathLike[str]


@dataclass(frozen=True)
class Prepared:
    patients: Patients
    quality_sheets: list[Path]
    warnings: list[str]
    external: Prepared | None = None

    @property
    def cohort(self) -> Cohort:
        return self.patients.cohort


@dataclass(frozen=True)
class Finished:
    metrics: pd.DataFrame
    report: Path
    description: dict[str, Any]  # study.json


@dataclass(frozen=True)
class Written:
    file: Path
    warnings: list[str]


def prepare(study_file: File, *, changes: Sequence[Mapping[str, Any]] = ()) -> Prepared:
    """Check the inputs, and build the volume store and its quality sheet."""
    study = read_study(path := Path(study_file), *changes)
    find_weights(study, path.parent)
    return _prepare(study, path, thorough=True)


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
    folders, digests = find_weights(study, path.parent)
    on_prepared(prepared := _prepare(study, path, thorough=False))
    patients, external = prepared.patients, prepared.external
    plan = plan_study(study, patients.cohort, patients.volumes, digests)
    models = out.resolve() / "models"
    fitter = Fitter(patients.cohort, patients.volumes, models, patients.derived, folders)
    with collected_warnings() as warnings, ExitStack() as claims:
        warnings += prepared.warnings
        claims.enter_context(claim(out, descriptions.of_study(patients, plan, fitter)))
        if external:
            about = descriptions.of_external(external.patients)
            claims.enter_context(claim(out / results.EXTERNAL, about))
        run_fits(plan.fits(), fitter, resources)
        collect.repeat_warnings(plan, fitter)
        tables = collect.result_tables(study, plan, fitter)
        tables |= cohort_tables(patients.roster, patients.cohort)
        explanation.keep_scans(patients, models)
        _score(out, tables, warnings, **collect.about_effects(plan, fitter))
        if external:
            _validate(out, external)
        return _finished(out)


def evaluate(
    predictions_file: File,
    out: File,
    *,
    levels: Sequence[str] | None = None,
    cut: str | None = None,
    synthetic: bool = False,
    **reading: str | None,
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
        predictions, levels = read_predictions(file, levels, **reading)
        index = cut_index(tuple(levels), cut)
        with claim(Path(out), descriptions.of_predictions(predictions, levels, index, synthetic)):
            _score(Path(out), {"predictions": predictions}, warnings)
            return _finished(Path(out))


def _prepare(
    study: Study, path: Path, thorough: bool, fitted_on: Patients | None = None
) -> Prepared:
    sheets: list[Path] = []

    def draw_sheet(source: str, stored: Stored) -> None:
        name = "-".join(
            filter(None, [path.stem, "external" if fitted_on else "", quote(source, "")])
        )
        sheets.append(path.parent / study.store / f"{name}-quality.html")
        kinds = [channel.modality for _, _, channel in study.sources[source].every_channel]
        write_quality_sheet(sheets[-1], kinds, stored)

    with collected_warnings() as warnings:
        patients = prepare_patients(
            study,
            path.parent,
            fitted=fitted_on.fitted if fitted_on else None,
            thorough=thorough,
            on_stored=draw_sheet,
        )
    if fitted_on:
        check_apart(fitted_on.roster, patients.roster, fitted_on.stores, patients.stores)
    try:
        other = external_study(study)
        external = _prepare(other, path, thorough, patients) if other else None
    except InputError as error:
        raise InputError(f"In the external cohort: {error}") from None
    return Prepared(patients, sheets, warnings, external)


def _validate(out: Path, external: Prepared) -> None:
    patients = external.patients
    with collected_warnings() as warnings:
        warnings += external.warnings
        tables = cohort_tables(patients.roster, patients.cohort)
        tables["predictions"] = FinalModels(out).predictions(patients)
        tables["exclusions"] = patients.cohort.exclusions
        _score(out / results.EXTERNAL, tables, warnings)
    write_report(out / results.EXTERNAL)


def _score(out: Path, tables: dict[str, pd.DataFrame], warnings: list[str], **facts: Any) -> None:
    description = results.read_description(out)
    tables |= score_predictions(tables["predictions"], description["levels"], description["cut"])
    results.write_tables(out, tables)
    results.write_description(out, description | facts | {"warnings": warnings})


def _finished(out: Path) -> Finished:
    metrics = read_csv(out / "metrics.csv")
    return Finished(metrics, write_report(out), results.read_description(out))
