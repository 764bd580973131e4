"""The commands that take a finished study to single patients."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

from ontram_tf.csv_files import write_csv
from ontram_tf.errors import InputError, collected_warnings
from ontram_tf.report.explanation import write_explanation
from ontram_tf.results import EXPLANATIONS
from ontram_tf.study import explanation, new_patients
from ontram_tf.study.final_models import FinalModels
from ontram_tf.workflow.studies import File, Written


def predict(
    result_folder: File,
    table_file: File,
    out: File,
    *,
    images: Sequence[File] = (),
    pretrained: str | None = None,
    **reading: str | None,
) -> Written:
    """New patients through a finished study's models. `images` has a pattern per `path` in it."""
    final, out = FinalModels(Path(result_folder), pretrained), Path(out)
    new_patients.check_free(out)
    with collected_warnings() as warnings, TemporaryDirectory() as store:
        patients = new_patients.read(final, Path(table_file), images, Path(store), reading)
        write_csv(out, final.predictions(patients))
    return Written(out, warnings)


def explain(
    result_folder: File,
    patient: str,
    *,
    model: str | None = None,
    table: File | None = None,
    images: Sequence[File] = (),
    pretrained: str | None = None,
    **reading: str | None,
) -> Written:
    """One patient's prediction, term by term. With `table`, the patient is a new one."""
    final = FinalModels(Path(result_folder), pretrained)
    with collected_warnings() as warnings, TemporaryDirectory() as store:
        if table:
            new = new_patients.read(final, Path(table), images, Path(store), reading, patient)
            model = explanation.chosen_model(final, new.study.models, model)
            found = explanation.of_new_patient(final, model, new, patient)
            final.outside(final.frame(new))
        elif images:
            raise InputError("--images is for a new patient, and needs --table.")
        else:
            model = explanation.chosen_model(final, final.study.models, model)
            found = explanation.of_own_patient(final, model, patient)
    name = quote(f"{'new' if table else 'patient'}-{patient}-{model}", safe="+")
    folder = final.folder / EXPLANATIONS / name
    page = write_explanation(folder, patient, final.description, warnings, **vars(found))
    return Written(page, warnings)
