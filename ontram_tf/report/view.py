"""A result folder as the figures and the page see it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ontram_tf.results import read_description, read_tables
from ontram_tf.stats.coefficients import cutpoint_names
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
    def read(cls, folder: Path) -> "Results":
        return cls(read_description(folder), read_tables(folder))

    @property
    def levels(self) -> list[str]:
        return self.description["levels"]

    @property
    def models(self) -> list[str]:
        return self.tables["predictions"]["model"].unique().tolist()

    def label(self, model: str) -> str:
        return "LogReg" if model == "POLR" and len(self.levels) == 2 else model

    @property
    def sides(self) -> dict[str, str]:
        """What the lower and the higher side of the cut are called."""
        first_above = self.description["cut"] + 1
        parts = {"lower": self.levels[:first_above], "higher": self.levels[first_above:]}
        outcome = self.description["settings"].get("outcome", {})
        if (cut := outcome.get("cut")) is not None:
            return {"lower": f"up to {cut}", "higher": f"above {cut}"}
        return {side: " to ".join(dict.fromkeys([p[0], p[-1]])) for side, p in parts.items()}

    def predictions(self, model: str) -> tuple[Predictions, np.ndarray]:
        table = self.tables["predictions"]
        return predictions_of(table[table["model"] == model], self.levels, self.description["cut"])

    def level_counts(self) -> np.ndarray:
        predictions, weights = self.predictions(self.models[0])
        return np.bincount(predictions.labels, weights, len(self.levels)).astype(int)

    def effects(self, table: str) -> pd.DataFrame:
        """The rows of a coefficient table that are no cutpoints."""
        rows = self.tables.get(table, pd.DataFrame(columns=["model", "term"]))
        return rows[~rows["term"].isin(cutpoint_names(self.levels))]

    def image_histories(self) -> dict[str, pd.DataFrame]:
        history = self.tables.get("history", pd.DataFrame(columns=["model", "val_loss"]))
        validated = history.dropna(subset="val_loss")
        return {str(model): rows for model, rows in validated.groupby("model", sort=False)}
