"""A table of patients with an ischaemic stroke on CT, with outcomes from known coefficients."""

import numpy as np
import pandas as pd

from ontram_tf.data.synthetic.patients import draw_mrs_before, patient_ids, with_gaps

# Log odds ratios for a higher mRS. The scans show `aspects` and `occlusion`.
EFFECTS = {
    "age": 0.04,
    "nihss": 0.1,
    "glucose": 0.006,
    "aspects": -0.45,
    "occlusion": 0.8,
    "mrs_before": 0.4,
}
_CUTPOINTS = (-0.5, 1.2, 2.6, 3.6, 4.6, 5.4)
_GAPS = {"glucose": 0.02, "nihss": 0.01, "delay": 0.02}
_TYPING_ERRORS = {"age": 680, "glucose": 1400, "delay": -2}
_PATIENTS_PER_ERROR = 100


def draw_ct_patients(n: int, rng: np.random.Generator) -> pd.DataFrame:
    def chance(p: float | np.ndarray) -> np.ndarray:
        return (rng.random(n) < p).astype(int)

    occlusion, diabetes = chance(0.45), chance(0.25)
    lost = rng.binomial(10, rng.beta(0.8 + 1.4 * occlusion, 3.5))  # regions of ASPECTS
    nihss = np.minimum(rng.negative_binomial(4, 4 / (8 + 5 * occlusion + lost)), 42)
    delay = np.clip(rng.lognormal(0.7, 0.8, n), 0.3, 23).round(1)
    table = pd.DataFrame(
        {
            "id": patient_ids(n),
            "age": np.clip(rng.normal(70, 13, n), 18, 99).astype(int),
            "nihss": nihss,
            "glucose": rng.lognormal(np.log(115 + 45 * diabetes), 0.22).astype(int),
            "aspects": 10 - lost,
            "occlusion": occlusion,
            "delay": delay,
            "treatment_delay": (60 * delay + rng.uniform(20, 70, n)).astype(int),
            "visual_field": rng.binomial(3, nihss / 70),
            "consciousness": rng.binomial(3, nihss / 100),
            "hyperdense_artery": chance(0.5 * occlusion),
            "early_infarct_signs": (lost > 0).astype(int),
            "hypertension": chance(0.68),
            "diabetes": diabetes,
            "atrial_fibrillation": chance(0.15 + 0.2 * occlusion),
            "mrs_before": draw_mrs_before(n, rng),
        }
    )
    shift = table[list(EFFECTS)].to_numpy(float) @ list(EFFECTS.values())
    return table.assign(mrs=np.searchsorted(_CUTPOINTS, shift + rng.logistic(size=n)))


def as_recorded(patients: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """With a registry's gaps and impossible values."""
    table = with_gaps(patients, rng, _GAPS)
    for column, value in _TYPING_ERRORS.items():
        count = round(len(table) / _PATIENTS_PER_ERROR + 0.3)
        table.loc[rng.choice(len(table), count, replace=False), column] = value
    return table
