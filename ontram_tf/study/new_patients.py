"""Reading new patients as a finished study read its own."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from ontram_tf.errors import InputError, listing, warn
from ontram_tf.results import read_description
from ontram_tf.stats.terms import Terms
from ontram_tf.study.definition import Study
from ontram_tf.study.preparation import Fitted, Patients, prepare_patients
from ontram_tf.study.roster import STRAY

Patterns = Sequence[str | PathLike[str]]


def read(
    folder: Path, table: Path, images: Patterns, store: Path, reading: Mapping[str, str | None]
) -> Patients:
    """Nobody is filtered out. Without `images`, only the table models take part."""
    description = read_description(folder)
    if not (description.get("final") and description["finished"]):
        raise InputError(f"{folder} holds no finished study. Let `ontram run` finish first.")
    study = Study.parse(description["settings"], str(folder))
    everybody = {"predictors": study.all_predictors, "weights": None, "include": None}
    # A single row may not show its decimal mark, so the study's own holds unless another is given.
    reading = {**reading, "decimal": reading.get("decimal") or study.decimal}
    own = study.for_cohort(
        {"table": str(table), **reading, **everybody, **_scans(study, images, store)}
    )
    fitted = Fitted(**description["final"]["fitted"])
    patients = prepare_patients(own, Path(), fitted=fitted, are_new=True)
    for reason, ids in patients.cohort.exclusions.groupby("reason")["id"]:
        if reason != STRAY:
            warn(f"Not predicted, as they have {reason}: {listing(ids, 30)}.")
    return patients


def check_free(out: Path) -> None:
    """Only an earlier file of new patients' predictions may be replaced."""
    if out.exists():
        with out.open("rb") as file:
            if not file.readline(100).startswith((b"model,id,p_", b"model,id,observed,p_")):
                raise InputError(f"{out} exists, and holds something else. Choose another --out.")


def _scans(study: Study, patterns: Patterns, store: Path) -> dict[str, Any]:
    if not (patterns and study.images and study.reads_images):
        tabular = [m for m in study.models if not Terms.parse(study.terms(m)).complex_intercept]
        if not tabular:
            raise InputError("Every model of this study needs --images.")
        if left_out := [model for model in study.models if model not in tabular]:
            warn(f"Without --images, {listing(left_out)} predict nothing.")
        return {"models": tabular, "images": None}
    apart = [name for name, channel in study.images.channels.items() if channel.path]
    if len(patterns) != 1 + len(apart):
        also = f", and then once each for the channels {listing(apart)}" if apart else ""
        raise InputError(f"Give --images once{also}.")
    first, *others = map(str, patterns)
    channels = {name: {"path": path} for name, path in zip(apart, others, strict=True)}
    return {"images": {"path": first, "channels": channels, "store": str(store)}}
