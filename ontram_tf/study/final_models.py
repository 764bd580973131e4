"""The models that a finished study offers for other patients."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ontram_tf.csv_files import read_text_cells
from ontram_tf.data.imputation import MissForest
from ontram_tf.errors import InputError, warn
from ontram_tf.estimator import ONTRAM, load
from ontram_tf.results import read_description
from ontram_tf.stats.likelihood import average
from ontram_tf.stats.links import LINKS
from ontram_tf.study.definition import Study
from ontram_tf.study.derived import biomarker_value
from ontram_tf.study.fitting import fit_imputer
from ontram_tf.study.preparation import Patients


@dataclass(frozen=True)
class FinalModels:
    folder: Path
    pretrained: str | None = None  # where the ImageNet weights are, if they have moved

    @cached_property
    def description(self) -> dict[str, Any]:
        return read_description(self.folder)

    @cached_property
    def study(self) -> Study:
        if not (self.description.get("final") and self.description["finished"]):
            raise InputError(
                f"{self.folder} holds no finished study. Let `ontram run` finish first."
            )
        return Study.parse(self.description["settings"], str(self.folder))

    def file(self, name: str) -> Path:
        return self.folder / "models" / Path(name).name

    def load(self, files: Iterable[str]) -> list[ONTRAM]:
        models = [load(self.file(name)) for name in files]
        return [m.set_params(pretrained=self.pretrained or m.pretrained) for m in models]

    def predictions(self, patients: Patients) -> pd.DataFrame:
        """A table like predictions.csv, with the members' spread and flags on the predictors."""
        study, cohort, frame = patients.study, patients.cohort, self.frame(patients)
        outside, gaps, tables = self.outside(frame), cohort.predictors.isna(), []
        for model in study.models:
            files, names = self.description["final"]["models"][model], study.predictors_of(model)
            members = self._members(files, frame, patients.volumes.get(study.own(model).images))
            ensemble = average(members, study.ensemble_of(model), LINKS[study.link])
            spread = members.std(axis=0, ddof=1) if len(members) > 1 else ensemble * np.nan
            columns = list(dict.fromkeys(c for name in names for c in study.columns_behind(name)))
            tables.append(
                cohort.predictions(model, ensemble).assign(
                    **{
                        f"sd_{level}": sd for level, sd in zip(cohort.levels, spread.T, strict=True)
                    },
                    outside_range=_named(outside.filter(dict.fromkeys([*columns, *names]))),
                    imputed=_named(gaps[columns]),
                )
            )
        return pd.concat(tables)

    def frame(self, patients: Patients) -> pd.DataFrame:
        """The patients' predictors, with gaps filled and the computed ones added."""
        final, frame = self.description["final"], patients.cohort.predictors
        if with_gaps := frame.columns[frame.isna().any()].tolist():
            if final["imputer"]:
                imputer = MissForest.load(self.file(final["imputer"]))
            else:  # The study's own table was complete, so it never needed one.
                training, weights = self._training
                imputer = fit_imputer(training[frame.columns], weights, with_gaps, self.study.seed)
            frame = imputer.transform(frame)
        for name, own in patients.study.biomarkers.items():
            members = self._members(final["biomarkers"][name], None, patients.volumes[own.images])
            frame = frame.assign(**{name: biomarker_value(members)})
        return patients.derived.beside(frame, patients.study.derived)

    def _members(self, files: list[str], frame: pd.DataFrame | None, images: Any) -> np.ndarray:
        # One at a time, as a study of large networks does not fit in memory.
        models = (model for name in files for model in self.load([name]))
        return np.array([model.predict_proba(frame, images=images) for model in models])

    @cached_property
    def _training(self) -> tuple[pd.DataFrame, np.ndarray]:
        """The predictors and frequencies of analysis_table.csv, which follow its ID and outcome."""
        cells, settings = (
            read_text_cells(self.folder / "analysis_table.csv"),
            self.description["settings"],
        )
        frame = cells.iloc[:, 3 if settings["weights"] else 2 :]
        coding = self.description["final"]["fitted"]["coding"]
        frame = frame.set_axis([*coding, *frame.columns[len(coding) :]], axis=1)
        dtypes = {n: pd.CategoricalDtype(coding[n]) if coding.get(n) else float for n in frame}
        weights = cells.iloc[:, 2].to_numpy(float) if settings["weights"] else np.ones(len(cells))
        return frame.astype(dtypes), weights

    def outside(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Which numbers lie outside the study's range. Any draw a warning."""
        numbers = frame.select_dtypes("number")
        training = self._training[0].reindex(columns=numbers.columns)
        # An imputed mean of equal values may differ from them in the last digit.
        outside = (
            numbers - numbers.clip(training.min(), training.max(), axis=1)
        ).abs() > 1e-9 * numbers.abs()
        for name, count in outside.sum().items():
            if count:
                warn(
                    f"Predictor {name!r} lies outside the study's range in {count} of "
                    f"{len(frame)} patients. Check its unit and its codes."
                )
        return outside


def _named(flags: pd.DataFrame) -> list[str]:
    """For each row, the columns that are true."""
    names = flags.columns.to_numpy()
    return ["; ".join(names[row]) for row in flags.to_numpy(bool)]
