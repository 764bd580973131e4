"""A study's settings for another cohort, which may differ in where its data are and how they are
coded, but not in the model."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from ontram_tf.errors import suggestion
from ontram_tf.settings import overlaid

if TYPE_CHECKING:
    from ontram_tf.study.definition import Study

_OF_A_FILE = ("sheet", "encoding", "decimal")
_OF_A_SCAN = ("path", "series", "series_of", "volume", "visit", "registration", "channels")
_OF_A_COHORT = {
    *("table", *_OF_A_FILE, "id", "weights", "group", "include", "exclude", "recode", "missing"),
    *("outcome.column", "outcome.missing", "outcome.ranges", "own_ids"),
}
_OF_THE_FITS = ("external", "folds", "factors", "numeric", "treatment", "units")


def for_cohort(study: Study, changes: Mapping[str, Any]) -> Study:
    """The study's variables and scans, as another cohort holds them."""
    resolved = {name: study.resolved()[name] for name in ("training", "model", "biomarker")}
    settings = study.model_dump(mode="json") | resolved
    for section in ("recode", "missing"):
        settings[section] = {k: v for k, v in settings[section].items() if k in study.columns}
    forgotten = [*_OF_THE_FITS, "splines", "interactions"]  # Each model has its own by now.
    for name in changes.get("include") or ():  # A range is replaced, not merged.
        settings["include"].pop(name, None)
    if "table" in changes:
        settings, forgotten = without_ids(settings), [*forgotten, *_OF_A_FILE]
    return study.parse(overlaid(settings, dict.fromkeys(forgotten), changes), "the other cohort")


def external_study(study: Study) -> Study | None:
    changes = {name: value for name, value in study.external.items() if name != "own_ids"}
    return for_cohort(study, changes) if changes else None


def check_external(study: Study) -> None:
    sections = ["outcome", "images", *(f"images.{name}" for name in study.sources if name)]
    allowed = {*_OF_A_COHORT, *(f"{part}.{key}" for part in sections[1:] for key in _OF_A_SCAN)}
    for name in _dotted(study.external, sections):
        if name not in allowed:
            raise ValueError(f"[external] cannot set {name!r}. {suggestion(name, sorted(allowed))}")
    if not (other := external_study(study)):
        return
    if other.channel_kinds != study.channel_kinds:
        raise ValueError("[external] must keep the study's channels and their modalities")
    theirs = scan_paths(other)
    kept = [key for key, path in scan_paths(study).items() if path == theirs.get(key)]
    if kept and next(iter(theirs)) not in kept:
        raise ValueError(f"[external] needs its own `{'.'.join(kept[0])}` too")


def scan_paths(study: Study) -> dict[tuple[str, ...], str]:
    """Each pattern of scans, under the keys that lead to it."""
    paths = {}
    for source, images in study.used_sources.items():
        section = ("images", source) if source else ("images",)
        paths[*section, "path"] = images.path
        for name, channel in images.channels.items():
            if channel.path:
                paths[*section, "channels", name, "path"] = channel.path
    return paths


def without_ids(settings: dict[str, Any]) -> dict[str, Any]:
    """Remove, in place, the settings that name single patients."""

    def strip(section: Any) -> None:
        if isinstance(section, dict):
            section.pop("series_of", None)
            for inner in section.values():
                strip(inner)

    for cohort in (settings, settings.get("external", {})):
        cohort.pop("exclude", None)
        strip(cohort.get("images"))
    return settings


def _dotted(settings: Mapping[str, Any], sections: list[str], within: str = "") -> Iterator[str]:
    for name, value in settings.items():
        if within + name in sections and isinstance(value, Mapping):
            yield from _dotted(value, sections, f"{within}{name}.")
        else:
            yield within + name
