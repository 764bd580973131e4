"""What study.json says of each kind of result folder. The fingerprint tells whose folder it is."""

from dataclasses import asdict
from typing import Any

import pandas as pd

from ontram_tf.study.definition import RIVAL
from ontram_tf.study.fit import Fit, digest
from ontram_tf.study.fitting import Fitter
from ontram_tf.study.plan import Plan, fingerprint
from ontram_tf.study.preparation import Patients

Description = dict[str, Any]


def of_study(patients: Patients, plan: Plan, fitter: Fitter) -> Description:
    # Other patients get a table model's fit on everybody, and the ensemble of all networks.
    final = plan.by_fold | {model: [fit] for model, fit in plan.on_everybody.items()}

    def files(fits: dict[str, list[Fit]]) -> dict[str, list[str]]:
        return {name: [fitter.file(fit).name for fit in own] for name, own in fits.items()}

    return _of_cohort(patients) | {
        "fits": {model: [fit.name for fit in fits] for model, fits in plan.by_fold.items()},
        "folds": patients.cohort.folds.categories.tolist(),
        "final": {
            "models": files(final),
            "biomarkers": files(plan.biomarkers),
            "imputer": fitter.file(plan.imputer).name if plan.imputer else None,
            "fitted": asdict(patients.fitted),
        },
    }


def of_external(patients: Patients) -> Description:
    own = _of_cohort(patients)
    facts = [each for stored in patients.stores.values() for each in stored.facts.values()]
    data = patients.cohort.predictors.to_csv(index=False), [each.digest for each in facts]
    return own | {"is_external": True, "fingerprint": digest(own["fingerprint"], data)}


def of_predictions(
    table: pd.DataFrame, levels: list[str], cut: int, synthetic: bool
) -> Description:
    return {
        "outcome": "outcome",
        "levels": levels,
        "cut": cut,
        "synthetic": synthetic,
        "with_images": [],
        "settings": {"levels": levels, "cut": levels[cut], "synthetic": synthetic},
        "fingerprint": digest(table.to_csv(index=False), cut, synthetic),
        "fits": {},
    }


def _of_cohort(patients: Patients) -> Description:
    study, cohort = patients.roster.study, patients.cohort
    return {
        "outcome": study.outcome.column,
        "levels": [str(level) for level in cohort.levels],
        "cut": cohort.cut,
        "synthetic": study.synthetic,
        "with_images": [m for m in study.models if study.sources_of(m) and m != RIVAL],
        "settings": study.resolved(),
        "fingerprint": digest(fingerprint(cohort), cohort.cut, study.synthetic),
        "fits": {},
    }
