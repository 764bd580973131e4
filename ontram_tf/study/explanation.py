"""Why a finished study's model predicts what it does for one patient."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ontram_tf.csv_files import read_csv
from ontram_tf.data.matching import plain_id
from ontram_tf.errors import InputError, suggestion
from ontram_tf.estimator import ONTRAM
from ontram_tf.files import atomic, write_text
from ontram_tf.settings.networks import NETWORKS
from ontram_tf.stats.likelihood import average
from ontram_tf.stats.links import LINKS
from ontram_tf.stats.terms import Terms
from ontram_tf.study.final_models import FinalModels
from ontram_tf.study.preparation import Patients

_VOLUMES, _REFERENCES = "volumes.json", "references.npz"


@dataclass(frozen=True)
class Explanation:
    model: str
    is_out_of_fold: bool
    probabilities: np.ndarray  # (K,)
    members: np.ndarray  # (members, K)
    contributions: pd.DataFrame  # term, value, contribution, low, high
    volume: np.ndarray | None = None  # (x, y, z, channels)
    saliency: np.ndarray | None = None  # (x, y, z)
    slices: np.ndarray | None = None  # each axial slice's importance


def keep_scans(patients: Patients, models: Path) -> None:
    """Note where each patient's volumes are stored, and save each source's mean volume."""
    files, means = {}, {}
    for source, volumes in patients.volumes.items():
        paths = (Path(os.path.relpath(file, models)).as_posix() for file in volumes.files)
        files[source] = dict(zip(patients.cohort.ids, paths, strict=True))
        total = sum(volumes[position].astype(float) for position in range(len(volumes)))
        means[f"of {source}"] = np.asarray(total / len(volumes), "float32")
    if files:
        write_text(models / _VOLUMES, json.dumps(files))
        with atomic(models / _REFERENCES) as partial:
            np.savez(partial, allow_pickle=False, **means)


def chosen_model(final: FinalModels, models: tuple[str, ...], name: str | None) -> str:
    """By default, the last of the models that read most."""

    def reach(model: str) -> tuple[int, bool]:
        terms = Terms.parse(final.study.terms(model))
        return terms.reads_images + terms.reads_table, terms.reads_images

    if name not in models and name in final.study.models:
        raise InputError(f"The model {name!r} needs --images.")
    if name is not None and name not in models:
        raise InputError(f"The study offers no model {name!r}. {suggestion(name, models)}")
    return name or max(reversed(models), key=reach)


def of_own_patient(final: FinalModels, model: str, patient: str) -> Explanation:
    """By the fits that never saw the patient, so it agrees with predictions.csv."""
    folds = read_csv(final.folder / "folds.csv")
    found = folds[folds["id"] == patient]
    if found.empty and len(found := folds[folds["id"].map(plain_id) == plain_id(patient)]) != 1:
        raise InputError(f"The study has no patient {patient!r}. For a new one, give --table.")
    patient, fold = found.iloc[0][["id", "fold"]]
    order, fits = final.description["folds"], final.description["fits"][model]
    own = np.array_split(fits, len(order))[order.index(fold)]
    predictors = json.loads(final.file(f"{own[0]}.json").read_text(encoding="utf-8"))["predictors"]
    tested = pd.DataFrame(predictors, folds["id"][folds["fold"] == fold])
    volume = None
    if Terms.parse(final.study.terms(model)).reads_images:
        files = json.loads(final.file(_VOLUMES).read_text(encoding="utf-8"))
        file = final.folder / "models" / files[final.study.own(model).images][patient]
        if not file.exists():
            raise InputError("The volume store has moved. Run the study again, or give --table.")
        volume = np.load(file, allow_pickle=False)
    members = final.load(f"{name}.ontram" for name in own)
    return _explain(final, model, members, tested.loc[[patient]], volume, is_out_of_fold=True)


def of_new_patient(final: FinalModels, model: str, patients: Patients, patient: str) -> Explanation:
    ids = patients.cohort.ids
    if not (places := [i for i, own in enumerate(ids) if plain_id(own) == plain_id(patient)]):
        raise InputError(f"{patients.roster.table.path} has no patient {patient!r}.")
    place = ids.index(patient) if patient in ids else places[0]
    members, volume = final.load(final.description["final"]["models"][model]), None
    if members[0].terms.reads_images:
        volume = patients.volumes[final.study.own(model).images][place]
    row = final.frame(patients).iloc[[place]]
    return _explain(final, model, members, row, volume, is_out_of_fold=False)


def _explain(
    final: FinalModels,
    model: str,
    members: list[ONTRAM],
    row: pd.DataFrame,
    volume: np.ndarray | None,
    is_out_of_fold: bool,
) -> Explanation:
    study, images, maps = final.study, None, {}
    if volume is not None:
        with np.load(final.file(_REFERENCES), allow_pickle=False) as references:
            reference = references[f"of {study.own(model).images}"]
        images = np.stack([volume, reference]).reshape(2, *members[0].image_shape_)
        saliency = np.mean([member.ensemble_.saliency(*images) for member in members], axis=0)
        maps = {"volume": images[0], "saliency": saliency.sum(axis=-1)}
        if NETWORKS[members[0].network].is_multiple_instance:
            maps["slices"] = np.mean(
                [m.ensemble_.slice_importance(images[:1])[0] for m in members], 0
            )
    own = None if images is None else images[:1]
    each = np.array([member.predict_proba(row, images=own) for member in members])
    parts = pd.DataFrame([_contributions(member, row, own) for member in members])
    values = {name: row[name].iloc[0] for name in parts if name in row}
    contributions = pd.DataFrame(
        {"value": pd.Series(values, dtype=object), "contribution": parts.mean()}
        | {"low": parts.min(), "high": parts.max()},
        parts.columns,
    )
    probabilities = average(each, study.ensemble_of(model), LINKS[study.link])[0]
    table = contributions.rename_axis("term").reset_index()
    return Explanation(model, is_out_of_fold, probabilities, each[:, 0], table, **maps)


def _contributions(model: ONTRAM, row: pd.DataFrame, images: np.ndarray | None) -> dict[str, float]:
    """How far each term lowers h, over the cuts, from the training patients' average."""
    x, parts = model.design_.standardised(row), {}
    if "LSx" in model.terms:
        beta = model.table_fit_.beta if model.table_fit_ else model.ensemble_.beta
        # How an interaction's share is split depends on the coding, so its predictors count as one.
        joint = {name: [name] for name in model.design_.columns}
        for first, second in model.design_.interactions:
            merged = list(dict.fromkeys(joint[first] + joint[second]))
            joint |= dict.fromkeys(merged, merged)
        names = np.array([" with ".join(joint[owners[0]]) for owners in model.design_.owners])
        shifts = pd.Series(x[0] * beta, names[model.design_.estimable])
        parts = shifts.groupby(level=0, sort=False).sum().to_dict()
    if model.terms.is_network:
        # With the patient's own table, and with the average one.
        scans = None if images is None else images[[0, 0]]
        own, plain = model.ensemble_.transform(x * [[1], [0]], scans).mean(axis=(0, 2))
        parts |= {"(table)": plain - own} if "CSx" in model.terms else {}
        parts |= {} if images is None else {"(image)": -plain - model.mean_image_term_}
    return parts
