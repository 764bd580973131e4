"""One function per command. The command line and the scripts call only these."""

from ontram_tf.workflow.cohorts import (
    check_outcome_levels,
    declare_ct_study,
    declare_registry_study,
    declare_study,
    demo,
    init,
    synthesise,
    synthesise_ct,
)
from ontram_tf.workflow.patients import explain, predict
from ontram_tf.workflow.slices import validate_dicom
from ontram_tf.workflow.studies import Finished, Prepared, Written, evaluate, prepare, run

__all__ = [
    "Finished",
    "Prepared",
    "Written",
    "check_outcome_levels",
    "declare_ct_study",
    "declare_registry_study",
    "declare_study",
    "demo",
    "evaluate",
    "explain",
    "init",
    "predict",
    "prepare",
    "run",
    "synthesise",
    "synthesise_ct",
    "validate_dicom",
]
