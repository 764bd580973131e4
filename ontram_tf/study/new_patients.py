"""Reading new patients as a finished study read its own."""

import re
from collections.abc import Mapping, Sequence
from functools import reduce
from os import PathLike
from pathlib import Path
from typing import Any, cast

from ontram_tf.errors import InputError, listing, warn
from ontram_tf.settings import overlaid
from ontram_tf.study.definition import Study
from ontram_tf.study.final_models import FinalModels
from ontram_tf.study.other_cohorts import for_cohort, scan_paths
from ontram_tf.study.preparation import Fitted, Patients, prepare_patients
from ontram_tf.study.roster import STRAY

Patterns = Sequence[str | PathLike[str]]


def read(
    final: FinalModels,
    table: Path,
    images: Patterns,
    store: Path,
    reading: Mapping[str, str | None],
    only: str | None = None,
) -> Patients:
    """Everybody, or `only` the patient with that ID. Without `images`, only table models count."""
    study = final.study
    include = {study.id: only} if only and study.id else None
    everybody = {"predictors": study.all_predictors, "include": None}
    # A single row may not show its decimal mark, so the study's own holds unless another is given.
    reading = {**reading, "decimal": reading.get("decimal") or study.decimal}
    own = for_cohort(
        study, {"table": str(table), **reading, **everybody, **_scans(study, images, store)}
    )
    own = own.model_copy(update={"include": include or {}})
    fitted = Fitted(**final.description["final"]["fitted"])
    patients = prepare_patients(own, Path(), fitted=fitted, are_new=True)
    for reason, ids in patients.cohort.exclusions.groupby("reason")["id"]:
        if reason != STRAY and not only:
            warn(f"Not predicted, as they have {reason}: {listing(ids, 30)}.")
    return patients


def check_free(out: Path) -> None:
    """Only an earlier file of new patients' predictions may be replaced."""
    if out.exists():
        with out.open("rb") as file:
            if not re.match(
                rb"model,id,(observed,)?(frequency,)?(cluster,)?p_", file.readline(100)
            ):
                raise InputError(f"{out} exists, and holds something else. Choose another --out.")


def _scans(study: Study, patterns: Patterns, store: Path) -> dict[str, Any]:
    tabular = [model for model in study.models if not study.sources_of(model)]
    if not patterns or len(tabular) == len(study.models):
        if not tabular:
            raise InputError("Every model of this study needs --images.")
        if left_out := [model for model in study.models if model not in tabular]:
            warn(f"Without --images, {listing(left_out)} predict nothing.")
        return {"models": tabular, "images": None}
    if len(patterns) != len(keys := list(scan_paths(study))):
        others = (".".join(key) for key in keys[1:])
        also = f", and then once each for {listing(others)}" if keys[1:] else ""
        raise InputError(f"Give --images once{also}.")
    changes = (
        reduce(lambda inner, name: {name: inner}, reversed(key), cast(Any, str(pattern)))
        for key, pattern in zip(keys, patterns, strict=True)
    )
    return overlaid({"images": {"store": str(store)}}, *changes)
