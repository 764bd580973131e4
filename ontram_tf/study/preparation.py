"""From a study's settings to checked patients and volumes, with every problem found in one pass."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ontram_tf.data.channels import Millimetres
from ontram_tf.data.store import Stored, Volumes, build_store
from ontram_tf.errors import Problems
from ontram_tf.settings.networks import weights_digest
from ontram_tf.stats.terms import Terms
from ontram_tf.study import checks
from ontram_tf.study.cohort import Coding, Cohort, load_cohort
from ontram_tf.study.definition import VOLUME, Study
from ontram_tf.study.derived import Derived, lesion_volumes
from ontram_tf.study.roster import Roster

_SCAN_REMEDY = (
    "Mend these scans, choose a patient's series under [images.series_of], or leave the patient "
    "out under [exclude]."
)


@dataclass(frozen=True)
class Fitted:
    """What a study's own cohort decides for every other."""

    coding: Coding
    fields_of_view: dict[str, Millimetres | None]  # by source


@dataclass(frozen=True)
class Patients:
    roster: Roster
    cohort: Cohort
    stores: dict[str, Stored]  # by source

    @property
    def study(self) -> Study:
        return self.roster.study

    @property
    def volumes(self) -> dict[str, Volumes]:
        return {source: stored.volumes for source, stored in self.stores.items()}

    @property
    def fitted(self) -> Fitted:
        fields = {source: stored.field_of_view for source, stored in self.stores.items()}
        return Fitted(self.cohort.coding, fields)

    @cached_property
    def derived(self) -> Derived:
        if not (VOLUME in self.study.derived and self.study.mask):
            return Derived(self.study.clinical)
        source, channel = self.study.mask
        return Derived(self.study.clinical, lesion_volumes(self.stores[source], channel))


def prepare_patients(
    study: Study,
    folder: Path,
    *,
    fitted: Fitted | None = None,
    are_new: bool = False,
    thorough: bool = False,
    on_stored: Callable[[str, Stored], None] = lambda *_: None,
) -> Patients:
    """Read the study's table and scans. Paths are relative to `folder`.

    Args:
        fitted: For a cohort that is predicted, not fitted.
        are_new: The outcome may be unknown.
        thorough: Read the scans even if the table is faulty, or no model needs them.
        on_stored: Called with each source and its readable scans, before any problem is raised.
    """
    problems, stores, remedy = Problems(), {}, ""
    spared = {study.group, *([study.outcome.column, study.weights] if are_new else [])}
    optional = spared - {*study.all_predictors, *study.include} if fitted else ()
    roster = Roster(study, folder, problems, are_new, optional)
    with problems.noted():
        cohort = load_cohort(roster, fitted.coding if fitted else None)
        if not fitted:
            checks.check_cohort(study, cohort)
    if not thorough:
        problems.raise_any()

    is_needed = thorough or any(map(study.sources_of, study.models))
    for source, scans in roster.scans.items():
        if not (scans and is_needed):
            continue
        images = study.sources[source]
        field = (fitted.fields_of_view.get(source) or "own") if fitted else images.field_of_view
        stored = stores[source] = build_store(folder / study.store, scans, images.grid, field)
        on_stored(source, stored)
        problems.add(*stored.problems)
        remedy = _SCAN_REMEDY if stored.failures and not are_new else remedy
        if not are_new:
            with problems.noted():
                checks.check_scans(stored, images.modality)
    problems.raise_any(remedy)
    return Patients(roster, cohort, stores)


def find_weights(study: Study, folder: Path) -> tuple[dict[str, str | None], dict[str, str | None]]:
    """By network, where its ImageNet weights are, and their hash. This may download them."""
    readers = [m for m in study.models if Terms.parse(study.terms(m)).reads_images]
    places: dict[str, str | None] = {}
    for settings in (
        *map(study.training_of, readers),
        *map(study.training_of, study.biomarkers.values()),
    ):
        place = settings.pretrained
        if place not in (None, "download"):
            place = str((folder / Path(str(place)).expanduser()).resolve())
        places[settings.network] = place or places.get(settings.network)
    return places, {name: weights_digest(name, place) for name, place in places.items()}
