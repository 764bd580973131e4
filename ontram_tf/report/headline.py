"""What a reader asks first: do the images help, and does the treatment?"""

from collections.abc import Iterator

import pandas as pd

from ontram_tf.report.tables import effect_text, p_text
from ontram_tf.report.view import Results

_RIVAL = "POLR+volume"


def image_gains(results: Results) -> pd.DataFrame:
    """Each image model's NLL against the first table model's, and against lesion volume's."""
    with_images, settings = results.description["with_images"], results.description["settings"]
    others = [model for model in results.models if with_images and model not in with_images]
    tabular = [m for m in others if m != _RIVAL and settings["model"][m]["predictors"]] or others
    gaps = results.table("comparisons", "metric", "model", "against").query("metric == 'nll'")
    columns = {}
    for base in dict.fromkeys([*tabular[:1], *{_RIVAL} & set(others)]):
        cells = {results.label(model): _verdict(gaps, model, base) for model in with_images}
        columns[f"Against {results.label(base)}"] = cells
    return pd.DataFrame(columns)


def _verdict(gaps: pd.DataFrame, model: str, base: str) -> str:
    row = gaps[gaps["model"].isin([model, base]) & gaps["against"].isin([model, base])].iloc[0]
    sign = 1 if row["model"] == model else -1
    low, high = sorted(round(sign * row[end], 3) for end in ("ci_low", "ci_high"))
    word = "Better" if high < 0 else "Worse" if low > 0 else "No clear difference"
    return f"{word}: {sign * row['difference']:+z.3f} ({low:+z.3f} to {high:+z.3f})"


def treatment_effects(results: Results) -> Iterator[str]:
    """Trials print the odds of a better outcome, so both directions are given."""
    treatment, link = results.description["settings"].get("treatment"), results.link
    for name, rows in results.analyses().items():
        for row in rows[rows["predictor"] == treatment].itertuples():
            text = f"{name}, {row.contrast}: {effect_text(row)}"
            if link.effect == "odds ratio" and row.effect_low > 0:
                ends = {"effect_low": 1 / row.effect_high, "effect_high": 1 / row.effect_low}
                inverse = effect_text(row._replace(effect=1 / row.effect, **ends))
                text += f" for a higher level, or {inverse} for a lower one"
            yield "; ".join(filter(None, [text, p_text(row.p_value)]))
