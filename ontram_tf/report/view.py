"""A result folder as the figures and the page see it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ontram_tf.results import read_description, read_tables
from ontram_tf.stats.coefficients import cutpoint_names
from ontram_tf.stats.links import LINKS, LOGIT, Link
from ontram_tf.stats.scores import Predictions
from ontram_tf.stats.scoring import predictions_of

METRIC_NAMES = {
    "nll": "NLL",
    "rps": "RPS",
    "qwk": "QWK",
    "accuracy": "Accuracy",
    "auc": "AUC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "f1": "F1",
}


@dataclass(frozen=True)
class Results:
    description: dict[str, Any]
    tables: dict[str, pd.DataFrame]

    @classmethod
    def read(cls, folder: Path) -> Results:
        return cls(read_description(folder), read_tables(folder))

    @property
    def levels(self) -> list[str]:
        return self.description["levels"]

    @property
    def models(self) -> list[str]:
        return self.tables["predictions"]["model"].unique().tolist()

    @property
    def link(self) -> Link:
        return LINKS[self.description["settings"].get("link", "logit")]

    def label(self, model: str) -> str:
        is_logistic = len(self.levels) == 2 and self.link is LOGIT
        return (
            model.replace("POLR", "LogReg")
            if is_logistic and model in ("POLR", "POLR+volume")
            else model
        )

    def table(self, name: str, *columns: str) -> pd.DataFrame:
        """A result table, or an empty one with these `columns`."""
        return (
            self.tables[name] if len(self.tables.get(name, ())) else pd.DataFrame(columns=columns)
        )

    def analyses(self) -> dict[str, pd.DataFrame]:
        """The columns of a paper's table of effects. Models with the same numbers share one."""
        rows = self.table("effects", "model", "analysis", "term")
        crude = rows[rows["analysis"] == "crude"].drop_duplicates("term")
        found = {"Crude": crude} if len(crude) else {}
        for (model, analysis), own in rows.groupby(["model", "analysis"], sort=False):
            shown = (other["estimate"] for name, other in found.items() if name != "Crude")
            if analysis != "crude" and not any(
                np.array_equal(own["estimate"], s, True) for s in shown
            ):
                found[f"{str(analysis).capitalize()}, {self.label(str(model))}"] = own
        return found

    @property
    def sides(self) -> dict[str, str]:
        """What the lower and the higher side of the cut are called."""
        first_above = self.description["cut"] + 1
        parts = {"lower": self.levels[:first_above], "higher": self.levels[first_above:]}
        outcome = self.description["settings"].get("outcome", {})
        if (cut := outcome.get("cut")) is not None:
            return {"lower": f"up to {cut}", "higher": f"above {cut}"}
        return {side: " to ".join(dict.fromkeys([p[0], p[-1]])) for side, p in parts.items()}

    @property
    def level_names(self) -> list[str]:
        """For a reader: an outcome that was cut in two has sides, not the levels 0 and 1."""
        return list(self.sides.values()) if len(self.levels) == 2 else self.levels

    def predictions(self, model: str) -> tuple[Predictions, np.ndarray]:
        table = self.tables["predictions"]
        return predictions_of(table[table["model"] == model], self.levels, self.description["cut"])

    @property
    def n_patients(self) -> int:
        return int(self.predictions(self.models[0])[1].sum())

    def level_counts(self) -> np.ndarray:
        predictions, weights = self.predictions(self.models[0])
        return predictions.confusion(weights[:, None]).sum(axis=(1, 2)).astype(int)

    def effects(self, table: str) -> pd.DataFrame:
        """The rows of a coefficient table that are no cutpoints."""
        rows = self.table(table, "model", "term")
        return rows[~rows["term"].isin(cutpoint_names(self.levels))]

    def image_histories(self) -> dict[str, pd.DataFrame]:
        history = self.table("history", "model", "val_loss")
        validated = history.dropna(subset="val_loss")
        return {str(model): rows for model, rows in validated.groupby("model", sort=False)}
