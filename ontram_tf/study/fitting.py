"""Carrying out one fit. It leaves a model file, and then the record that marks it as done."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ontram_tf.data.imputation import MissForest
from ontram_tf.data.store import Volumes
from ontram_tf.errors import FitError, collected_warnings, warn
from ontram_tf.estimator import ONTRAM, load
from ontram_tf.files import write_text
from ontram_tf.study.cohort import Cohort
from ontram_tf.study.plan import IMPUTER, STATSMODELS, Fit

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
    volumes: Volumes | None
    folder: Path

    def is_done(self, fit: Fit) -> bool:
        files = [self._record_file(fit), *([] if fit.kind == STATSMODELS else [self.file(fit)])]
        return all(file.exists() for file in files)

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

    def run(self, fit: Fit, on_epoch: OnEpoch | None = None) -> None:
        if self.is_done(fit):
            return
        # With one thread, NumPy adds in the same order in every process.
        with collected_warnings() as warnings, threadpool_limits(1, "blas"):
            try:
                if fit.kind == IMPUTER:
                    record = self._impute(fit)
                elif fit.kind == STATSMODELS:
                    record = self._ask_statsmodels(fit)
                else:
                    record = self._train(fit, on_epoch)
            except FitError as error:
                raise FitError(f"{fit.title}: {error}") from None
        write_text(self._record_file(fit), json.dumps(record | {"warnings": warnings}))

    def _record_file(self, fit: Fit) -> Path:
        return self.folder / f"{fit.name}.json"

    def _roles(self, fit: Fit) -> tuple[np.ndarray, np.ndarray]:
        nobody = np.zeros(len(self.cohort.ids), dtype=bool)
        return (nobody, nobody) if fit.fold is None else self.cohort.roles(fit.fold)

    def _impute(self, fit: Fit) -> Record:
        frame, (test, validation) = self.cohort.predictors, self._roles(fit)
        with_gaps = frame.columns[frame.isna().any()].tolist()
        training, cover = ~test & ~validation, None if fit.fold is None else with_gaps
        imputer = fit_imputer(frame[training], self.cohort.weights[training], cover, fit.seed)
        imputer.save(self.file(fit))
        filled = imputer.transform(frame)
        return {"filled": {name: filled[name][frame[name].isna()].tolist() for name in with_gaps}}

    def _ask_statsmodels(self, fit: Fit) -> Record:
        from ontram_tf.stats.peer import statsmodels_estimates

        frame, cohort = self.filled(fit.imputer)[list(fit.predictors)], self.cohort
        try:
            estimates = statsmodels_estimates(frame, cohort.labels, cohort.levels, cohort.weights)
        except FitError as error:
            warn(f"{error} Its column in polr_comparison.csv is empty.")
            return {"estimates": {}}
        return {"estimates": estimates.to_dict()}

    def _train(self, fit: Fit, on_epoch: OnEpoch | None) -> Record:
        test, validation = self._roles(fit)
        frame = self.filled(fit.imputer)[list(fit.predictors)]

        def images(rows: np.ndarray) -> Volumes | None:
            return self.volumes.take(rows) if self.volumes and fit.reads_images else None

        model = ONTRAM(
            fit.kind,
            levels=self.cohort.levels,
            aliased="drop",  # The whole cohort was checked; a fold may lack a rare category.
            random_state=fit.seed,
            **fit.settings,
        )
        model.fit(
            frame[~test],
            self.cohort.outcome[~test],
            images=images(~test),
            sample_weight=self.cohort.weights[~test],
            groups=self.cohort.groups if fit.fold is None else None,
            validation=validation[~test],
            warm_start=load(self.file(fit.warm_start)) if fit.warm_start else None,
            on_epoch=partial(on_epoch, fit) if on_epoch else None,
        )
        model.save(self.file(fit))
        tested = (
            model.predict_proba(frame[test], images=images(test)) if test.any() else np.empty(0)
        )
        return {
            "probabilities": tested.tolist(),
            "coefficients": model.summary().drop(columns="model").to_dict("list"),
            "history": model.history_.drop(columns="member").to_dict("list"),
            "training": model.members_.drop(columns="member").to_dict("list"),
        }
