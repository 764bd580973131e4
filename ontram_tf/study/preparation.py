"""From a study's settings to checked patients and volumes, with every problem found in one pass."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ontram_tf.data.channels import Millimetres
from ontram_tf.data.store import Stored, Volumes, build_store
from ontram_tf.errors import Problems
from ontram_tf.study import checks
from ontram_tf.study.cohort import Coding, Cohort, load_cohort
from ontram_tf.study.definition import Study
from ontram_tf.study.roster import Roster

_SCAN_REMEDY = (
    "Mend these scans, choose a patient's series under [images.series_of], or leave the patient "
    "out under [exclude]."
)


@dataclass(frozen=True)
class Fitted:
    """What a study's own cohort decides for every other."""

    coding: Coding
    field_of_view: Millimetres | None


@dataclass(frozen=True)
class Patients:
    roster: Roster
    cohort: Cohort
    stored: Stored | None

    @property
    def volumes(self) -> Volumes | None:
        return self.stored.volumes if self.stored else None

    @property
    def fitted(self) -> Fitted:
        return Fitted(self.cohort.coding, self.stored.field_of_view if self.stored else None)


def prepare_patients(
    study: Study,
    folder: Path,
    *,
    fitted: Fitted | None = None,
    are_new: bool = False,
    thorough: bool = False,
    on_stored: Callable[[Stored], None] = lambda _: None,
) -> Patients:
    """Read the study's table and scans. Paths are relative to `folder`.

    Args:
        fitted: For a cohort that is predicted, not fitted.
        are_new: The outcome may be unknown.
        thorough: Read the scans even if the table is faulty, or no model needs them.
        on_stored: Called with the scans that could be read, before any problem is raised.
    """
    problems, stored, remedy = Problems(), None, ""
    roster = Roster(study, folder, problems, are_new)
    with problems.noted():
        cohort = load_cohort(roster, fitted.coding if fitted else None)
        if not fitted:
            checks.check_cohort(study, cohort)
    if not thorough:
        problems.raise_any()

    if (images := study.images) and roster.scans and (thorough or study.reads_images):
        field = (fitted.field_of_view or "own") if fitted else images.field_of_view
        on_stored(stored := build_store(folder / images.store, roster.scans, images.grid, field))
        problems.add(*stored.problems)
        remedy = _SCAN_REMEDY if stored.failures and not are_new else ""
        if not are_new:
            with problems.noted():
                checks.check_scans(stored, images.modality)
    problems.raise_any(remedy)
    return Patients(roster, cohort, stored)
