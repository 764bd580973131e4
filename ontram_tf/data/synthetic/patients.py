"""A table like the thesis's table 2.2, with outcomes drawn from known coefficients."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ontram_tf.data.registry import PREDICTORS, RISK_FACTORS

# Pooled over TIA and stroke in table 2.2, in the order of RISK_FACTORS.
_PREVALENCES = (0.16, 0.07, 0.66, 0.16, 0.62, 0.23, 0.17, 0.18)
_MRS_BEFORE = np.array([385, 46, 35, 21, 4]) / 491
_GAPS = {"mrs_before": 0.012, "nihss": 0.01, "mrs": 0.058} | dict.fromkeys(RISK_FACTORS, 0.012)

# Log odds ratios: (for a stroke and not a TIA, for a higher mRS).
_EFFECTS = {
    "age": (-0.01, 0.03),
    "sex[male]": (0.0, -0.2),
    "mrs_before": (0.0, 0.6),
    "nihss": (0.5, 0.1),
    "previous_stroke[yes]": (-0.4, 0.3),
    "previous_tia[yes]": (-0.7, 0.0),
    "hypertension[yes]": (0.1, 0.0),
    "diabetes[yes]": (0.2, 0.5),
    "high_cholesterol[yes]": (-0.3, -0.3),
    "smoker[yes]": (0.5, 0.2),
    "atrial_fibrillation[yes]": (0.8, 0.4),
    "coronary_heart_disease[yes]": (0.2, 0.0),
}
_LESION_EFFECT = 0.1  # on the mRS, per millimetre of radius
_EVENT_CUTPOINT = -0.05
_MRS_CUTPOINTS = (3.1, 4.5, 5.7, 6.5, 7.2, 7.7)


def draw_patients(n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Predictors, `event`, `mrs` and the hidden `lesion_radius` in millimetres (0 for a TIA)."""
    x = pd.DataFrame(
        {
            "age": np.clip(rng.normal(67.5, 15, n), 18, 99).round(),
            "sex": rng.random(n) < 0.62,
            "mrs_before": draw_mrs_before(n, rng),
            "nihss": np.minimum(rng.negative_binomial(0.7, 0.128, n), 42),
        }
        | {name: rng.random(n) < p for name, p in zip(RISK_FACTORS, _PREVALENCES, strict=True)}
    )
    event_shift, mrs_shift = (x.to_numpy(float) @ np.array(list(_EFFECTS.values()))).T
    stroke = event_shift + rng.logistic(size=n) > _EVENT_CUTPOINT
    # Severe strokes have larger lesions, so the image confounds the NIHSS, as in life.
    radius = stroke * np.minimum(rng.uniform(10, 26, n) + 0.4 * x["nihss"], 36)
    mrs = np.searchsorted(
        _MRS_CUTPOINTS, mrs_shift + _LESION_EFFECT * radius + rng.logistic(size=n)
    )

    table = x.astype({"age": int}).assign(
        id=patient_ids(n),
        sex=np.where(x["sex"], "male", "female"),
        event=np.where(stroke, "Stroke", "TIA"),
        mrs=mrs,
        lesion_radius=radius,
        **{name: np.where(x[name], "yes", "no") for name in RISK_FACTORS},
    )
    return table[["id", *PREDICTORS, "event", "mrs", "lesion_radius"]]


def draw_mrs_before(n: int, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(len(_MRS_BEFORE), n, p=_MRS_BEFORE)


def patient_ids(n: int) -> list[str]:
    return [f"S{number:04d}" for number in range(1, n + 1)]


def with_gaps(
    patients: pd.DataFrame, rng: np.random.Generator, gaps: Mapping[str, float] = _GAPS
) -> pd.DataFrame:
    """Blank cells completely at random, by default as often as in table 2.2."""
    table = patients.convert_dtypes()
    return table.assign(**{k: table[k].mask(rng.random(len(table)) < p) for k, p in gaps.items()})


def planted_effects() -> pd.DataFrame:
    """The true log odds ratios. Those of the mRS hold given the lesion, at every cut."""
    rows = _EFFECTS | {"lesion_radius": (np.nan, _LESION_EFFECT)}
    return pd.DataFrame(rows, index=["event", "mrs"]).T.rename_axis("term").reset_index()
