"""Carrying out one fit. It leaves a model file, and then the record that marks it as done."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ontram_tf import refitting
from ontram_tf.data.imputation import MissForest
from ontram_tf.data.store import Volumes
from ontram_tf.errors import FitError, collected_warnings, warn
from ontram_tf.estimator import ONTRAM, load
from ontram_tf.files import write_text
from ontram_tf.stats.diagnostics import diagnostics
from ontram_tf.study.cohort import Cohort
from ontram_tf.study.derived import Derived, biomarker_value
from ontram_tf.study.fit import EFFECTS, IMPUTER, STATSMODELS, Fit

OnEpoch = Callable[[Fit, dict[str, float]], None]
Execute = Callable[[list[Fit], OnEpoch], Iterator[Fit]]  # yields each fit when it is done
Record = dict[str, Any]


def fit_imputer(
    frame: pd.DataFrame, frequencies: np.ndarray, cover: list[str] | None, seed: int
) -> MissForest:
    each_patient = frame.loc[frame.index.repeat(frequencies.astype(int))]
    return MissForest(cover=cover, random_state=seed).fit(each_patient)


@dataclass(frozen=True)
class Fitter:
    """All that a worker needs to carry out any fit of a study."""

    cohort: Cohort
    volumes: Mapping[str, Volumes]
    folder: Path
    derived: Derived = field(default_factory=Derived)
    pretrained: Mapping[str, str | None] = field(default_factory=dict)  # by network

    def is_done(self, fit: Fit) -> bool:
        has_file = fit.kind in (STATSMODELS, EFFECTS) or self.file(fit).exists()
        return has_file and self._record_file(fit).exists()

    def file(self, fit: Fit) -> Path:
        return self.folder / f"{fit.name}.{'npz' if fit.kind == IMPUTER else 'ontram'}"

    def record(self, fit: Fit) -> Record:
        return json.loads(self._record_file(fit).read_text(encoding="utf-8"))

    def filled(self, imputer: Fit | None) -> pd.DataFrame:
        """Every patient's predictors, with the gaps as `imputer` filled them."""
        frame = self.cohort.predictors.copy()
        for name, values in self.record(imputer)["filled"].items() if imputer else ():
            frame.loc[frame[name].isna(), name] = values
        return frame

    def frame(self, fit: Fit, with_gaps: bool = False) -> pd.DataFrame:
        """Every patient's predictors as the fit reads them, the computed ones included."""
        frame = self.filled(None if with_gaps else fit.imputer)
        for name, fits in fit.biomarkers.items():
            frame[name] = biomarker_value(self.out_of_fold(fits, "probabilities"))
        return self.derived.beside(frame, fit.predictors)[list(fit.predictors)]

    def out_of_fold(self, fits: Sequence[Fit], part: str) -> np.ndarray:
        """(members, n, ...) from a part of the records of `fits`, which go fold by fold."""
        codes, members = self.cohort.folds.codes, len(fits) // len(self.cohort.folds.categories)
        result = None
        for place, fit in enumerate(fits):
            values, (fold, member) = np.array(self.record(fit)[part]), divmod(place, members)
            if result is None:
                result = np.empty((members, len(codes), *values.shape[1:]))
            result[member, codes == fold] = values[codes[np.isin(codes, fit.tested)] == fold]
        return np.asarray(result)

    def run(self, fit: Fit, on_epoch: OnEpoch | None = None) -> None:
        if self.is_done(fit):
            return
        others = {IMPUTER: self._impute, STATSMODELS: self._ask_statsmodels, EFFECTS: self._refit}
        # With one thread, NumPy adds in the same order in every process.
        with collected_warnings() as warnings, threadpool_limits(1, "blas"):
            try:
                record = others.get(fit.kind, partial(self._train, on_epoch=on_epoch))(fit)
            except FitError as error:
                raise FitError(f"{fit.title}: {error}") from None
        write_text(self._record_file(fit), json.dumps(record | {"warnings": warnings}))

    def _record_file(self, fit: Fit) -> Path:
        return self.folder / f"{fit.name}.json"

    def _estimator(self, fit: Fit) -> ONTRAM:
        settings = {name: value for name, value in fit.settings.items() if name != "units"}
        return ONTRAM(
            "POLR" if fit.kind in (STATSMODELS, EFFECTS) else fit.kind,
            levels=self.cohort.levels,
            ranges=self.cohort.ranges,
            pretrained=self.pretrained.get(settings.get("network", "")),
            aliased="drop",  # The whole cohort was checked; a fold may lack a rare category.
            random_state=fit.seed,
            **settings,
        )

    def _impute(self, fit: Fit) -> Record:
        frame, (test, validation) = self.cohort.predictors, self.cohort.roles(*fit.tested)
        with_gaps = frame.columns[frame.isna().any()].tolist()
        training, cover = ~test & ~validation, with_gaps if fit.tested else None
        imputer = fit_imputer(frame[training], self.cohort.weights[training], cover, fit.seed)
        imputer.save(self.file(fit))
        filled = imputer.transform(frame)
        return {"filled": {name: filled[name][frame[name].isna()].tolist() for name in with_gaps}}

    def _ask_statsmodels(self, fit: Fit) -> Record:
        from ontram_tf.stats.peer import statsmodels_estimates

        frame, cohort, model = self.frame(fit), self.cohort, self._estimator(fit)
        design = model.learn_design(frame, cohort.weights)
        try:
            found = statsmodels_estimates(frame, design, cohort.outcomes, cohort.levels, model.link)
        except FitError as error:
            warn(f"{error} Its column in polr_comparison.csv is empty.")
            return {"estimates": {}}
        return {"estimates": found.to_dict()}

    def _refit(self, fit: Fit) -> Record:
        cohort, model, columns = self.cohort, self._estimator(fit), None
        design = model.learn_design(self.frame(fit), cohort.weights)
        if fit.cross_fits:
            columns = self.out_of_fold(fit.cross_fits, "image_columns").mean(axis=0)
        frame = self.frame(fit, with_gaps=True)
        analysis = refitting.analysis(
            model, frame, design, cohort.outcomes, cohort.levels, cohort.groups, columns
        )
        tables = {
            "coefficients": analysis.coefficients(),
            "effects": analysis.effects(fit.settings["units"]),
            **({} if fit.cross_fits else {"diagnostics": diagnostics(analysis)}),
        }
        records = {name: table.to_dict("list") for name, table in tables.items()}
        return records | {"imputations": len(analysis.adjusted.fits), "knots": design.knots}

    def _train(self, fit: Fit, on_epoch: OnEpoch | None) -> Record:
        (test, validation), frame = self.cohort.roles(*fit.tested), self.frame(fit)
        model, outcome, seen = self._estimator(fit), self.cohort.outcome, ~test
        if fit.target:
            outcome = self.cohort.targets[fit.target]
            model.set_params(levels=range(outcome.max() + 1), ranges=None)
            seen &= outcome >= 0

        def images(rows: np.ndarray) -> Volumes | None:
            return None if fit.source is None else self.volumes[fit.source].take(rows)

        model.fit(
            frame[seen],
            outcome[seen],
            images=images(seen),
            sample_weight=self.cohort.weights[seen],
            groups=None if fit.tested else self.cohort.groups,
            validation=validation[seen],
            warm_start=load(self.file(fit.warm_start)) if fit.warm_start else None,
            on_epoch=partial(on_epoch, fit) if on_epoch else None,
        )
        model.save(self.file(fit))
        record: Record = {
            "coefficients": _with_shares(model).to_dict("list"),
            "history": model.history_.drop(columns="member").to_dict("list"),
            "training": model.members_.drop(columns="member").to_dict("list"),
        }
        if fit.tested:
            record["predictors"] = frame[test].to_dict("list")
            record["probabilities"] = model.predict_proba(frame[test], images=images(test)).tolist()
        if fit.source is not None and model.terms.has_intervals:
            columns = refitting.image_columns(model, frame, images(test | seen), test)
            record["image_columns"] = columns.tolist()
        return record


def _with_shares(model: ONTRAM) -> pd.DataFrame:
    """The summary, with each term's share in the sum of the absolute standardised slopes."""
    table, design = model.summary().drop(columns="model"), model.design_
    sizes = (
        table["estimate"].abs()
        * pd.Series(design.scales, design.terms).reindex(table["term"]).array
    )
    return table.assign(share=sizes / sizes.sum())
