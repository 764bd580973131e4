"""The command lines that the experiment scripts share."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ontram_tf import cli
from ontram_tf.errors import InputError, suggestion

Cohort = Annotated[Path, Argument(help="A folder from data_prep/, or a study file.")]
_QUICK_GRIDS = {"images": {"shape": [23, 27, 23], "cta": {"shape": [64, 76, 1]}}}


def study_file(cohort: Path) -> Path:
    return cohort / "study.toml" if cohort.is_dir() else cohort


def experiment(
    name: str,
    about: str | None,
    changes: Mapping[str, Any],
    published_settings: Mapping[str, Any],
    needs_levels: Sequence[int] | None = None,
) -> None:
    """The command line of an experiment script: a prepared cohort's study, with `changes`."""

    def script(
        cohort: Cohort,
        out: Annotated[Path | None, Option(help=f"By default, COHORT/{name}.")] = None,
        published: Annotated[bool, Option("--published", help="The published settings.")] = False,
        members: Annotated[int | None, Option(min=1, help="Networks per fold.")] = None,
        workers: cli.Workers = None,
        scheduler: cli.Scheduler = None,
        threads: cli.Threads = None,
    ) -> None:
        from ontram_tf import workflow

        study = study_file(cohort)
        if needs_levels:
            workflow.check_outcome_levels(study, needs_levels)
        cli.run_study(
            study,
            out or study.with_name(f"{name}-published" if published else name),
            changes=[changes, published_settings if published else {}]
            + ([{"members": members}] if members else []),
            workers=workers,
            scheduler=scheduler,
            threads=threads,
        )

    script.__doc__ = about
    cli.run_script(script)


def ct_experiment(
    name: str,
    about: str | None,
    models: Callable[[bool], Mapping[str, Mapping[str, Any]]],
    published: Mapping[str, Any],
    quick_changes: Mapping[str, Any],
    finish: Callable[[Path], None],
) -> None:
    """The command line of an experiment of the CT paper.

    `models` defines the models, for a quick run or a full one. `finish` gets the result folder.
    """

    def script(
        cohort: Cohort,
        out: Annotated[Path | None, Option(help=f"By default, COHORT/{name}.")] = None,
        quick: Annotated[
            bool, Option("--quick", help="Small grids, few models and epochs.")
        ] = False,
        only: Annotated[list[str] | None, Option(help="Run only this model. Repeatable.")] = None,
        pretrained: cli.Pretrained = None,
        workers: cli.Workers = None,
        scheduler: cli.Scheduler = None,
        threads: cli.Threads = None,
    ) -> None:
        study, defined = study_file(cohort), models(quick and not only)
        for model in set(only or ()) - set(defined):
            raise InputError(f"There is no model {model!r}. {suggestion(model, defined)}")
        chosen: dict[str, Any] = {"models": only or list(defined), "model": defined}
        if pretrained:
            place = pretrained if pretrained == "download" else str(Path(pretrained).resolve())
            chosen["training"] = {"pretrained": place}
        finished = cli.run_study(
            study,
            out or study.with_name(f"{name}-quick" if quick else name),
            changes=[published, chosen, *([_QUICK_GRIDS, quick_changes] if quick else [])],
            workers=workers,
            scheduler=scheduler,
            threads=threads,
        )
        finish(finished.report.parent)
        print(f"The paper's tables and figures: {finished.report.with_name('paper')}")

    script.__doc__ = about
    cli.run_script(script)
