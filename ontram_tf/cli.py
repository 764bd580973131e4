"""The command line. It imports the rest only when a command runs, so that --help is instant."""

import errno
import sys
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from ontram_tf import __version__
from ontram_tf.errors import FitError, InputError
from ontram_tf.process import configure_tensorflow

if TYPE_CHECKING:
    from ontram_tf.workflow import Finished, Prepared

StudyFile = Annotated[Path, Argument(metavar="STUDY.toml", help="The study file.")]
ResultFolder = Annotated[Path, Argument(metavar="DIR", help="A finished study's result folder.")]
Patterns = Annotated[list[str] | None, Option(help="A pattern such as 'new/{id}'.")]
Pretrained = Annotated[str | None, Option(help="ImageNet weights: 'download', or their folder.")]
Workers = Annotated[int | None, Option(min=1, help="Run fits on this many local processes.")]
Scheduler = Annotated[str | None, Option(help="Run fits on the Dask cluster at this address.")]
Threads = Annotated[int | None, Option(min=1, help="Threads per fit; by default, all cores.")]
Sheet = Annotated[str | None, Option(help="A workbook's sheet, where several could be meant.")]
Encoding = Annotated[str | None, Option(help="If not UTF-8, UTF-16 or Windows-1252.")]
Decimal = Annotated[Literal[".", ","] | None, Option(help="Where the table does not show it.")]


def new_app() -> typer.Typer:
    return typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


app = new_app()


@app.callback(invoke_without_command=True, no_args_is_help=True)
def _start(version: Annotated[bool, Option("--version", help="Show the version.")] = False) -> None:
    """Predict an ordinal outcome from brain images and a table, with readable odds ratios."""
    if version:
        print(__version__)


@app.command()
def demo(out: Annotated[Path, Option(help="Where to write.")] = Path("ontram-demo")) -> None:
    """Write a small synthetic cohort and run a study on it."""
    from ontram_tf import workflow

    show(workflow.demo(out))


@app.command()
def init(
    table: Annotated[Path, Argument(help="CSV, Excel, Parquet, SPSS or Stata.")],
    images: Annotated[
        str | None, Option(help="A pattern such as 'scans/{id}', or its folder.")
    ] = None,
    outcome: Annotated[
        str | None, Option(help="The outcome's column. By default, the mRS.")
    ] = None,
    out: Annotated[Path | None, Option(help="By default, study.toml beside the table.")] = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
) -> None:
    """Write a commented study file from a table's columns."""
    from ontram_tf import workflow

    written = workflow.init(
        table, out, outcome=outcome, images=images, sheet=sheet, encoding=encoding, decimal=decimal
    )
    print(f"Wrote {written.file}. Check in it:", *written.warnings, sep="\n- ")


@app.command()
def prepare(study: StudyFile) -> None:
    """Check the inputs, and build the volume store and a quality sheet."""
    from ontram_tf import workflow

    _show_prepared(workflow.prepare(study))


@app.command()
def run(
    study: StudyFile,
    out: Annotated[Path | None, Option(help="By default, STUDY-results beside the file.")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    threads: Threads = None,
) -> None:
    """Prepare, fit, score and report. Run again, it resumes."""
    run_study(study, out, workers=workers, scheduler=scheduler, threads=threads)


@app.command()
def predict(
    results: ResultFolder,
    table: Annotated[Path, Option(help="The new patients, with the study's columns.")],
    out: Annotated[Path, Option(help="The CSV file to write.")],
    images: Patterns = None,
    pretrained: Pretrained = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
) -> None:
    """Predict new patients with a finished study's models."""
    from ontram_tf import workflow

    options = {"pretrained": pretrained, "sheet": sheet, "encoding": encoding, "decimal": decimal}
    written = workflow.predict(results, table, out, images=images or (), **options)
    show_warnings(written.warnings)
    print(f"Predictions: {written.file}")


@app.command()
def explain(
    results: ResultFolder,
    patient: Annotated[str, Option("--id", help="The patient's ID.")],
    model: Annotated[str | None, Option(help="By default, the one that reads most.")] = None,
    table: Annotated[Path | None, Option(help="For a new patient, their table.")] = None,
    images: Patterns = None,
    pretrained: Pretrained = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
) -> None:
    """Show one patient's prediction, each term's part in it, and a saliency overlay."""
    from ontram_tf import workflow

    options = {"pretrained": pretrained, "sheet": sheet, "encoding": encoding, "decimal": decimal}
    written = workflow.explain(
        results, patient, model=model, table=table, images=images or (), **options
    )
    show_warnings(written.warnings)
    print(f"Explanation: {written.file}")


@app.command()
def evaluate(
    file: Annotated[Path, Argument(help="A table with `observed` and p_<level> columns.")],
    out: Annotated[Path, Option(help="Where to write.")],
    levels: Annotated[str | None, Option(help="Lowest first, with commas.")] = None,
    cut: Annotated[str | None, Option(help="Levels above this one are positive.")] = None,
    synthetic: Annotated[bool, Option("--synthetic", help="Label the data synthetic.")] = False,
    sheet: Sheet = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
) -> None:
    """Score any table of predictions, and draw its figures."""
    from ontram_tf import workflow

    order = [level.strip() for level in levels.split(",")] if levels else None
    reading = {"sheet": sheet, "encoding": encoding, "decimal": decimal}
    show(workflow.evaluate(file, out, levels=order, cut=cut, synthetic=synthetic, **reading))


def run_script(function: Any) -> None:
    """Make `function` a program with the errors and exit statuses of `ontram`."""
    program = new_app()
    program.command()(function)
    main(program)


def run_study(study: Path, out: Path | None, **options: Any) -> Finished:
    from ontram_tf import workflow

    show(finished := workflow.run(study, out, on_prepared=_show_prepared, **options))
    return finished


def _show_prepared(prepared: Prepared) -> None:
    show_warnings(prepared.warnings)
    print(f"{len(prepared.cohort.ids)} patients are ready.")
    for reason, count in prepared.cohort.exclusions["reason"].value_counts().items():
        print(f"{count} left out: {reason}")
    for sheet in prepared.quality_sheets:
        print(f"Quality sheet: {sheet}")
    if prepared.external:
        print("External cohort:")
        _show_prepared(prepared.external)


def show(finished: Finished) -> None:
    description = finished.description
    show_warnings(description["warnings"])
    scores = finished.metrics.pivot_table("value", "model", "metric", sort=False)
    levels = description["levels"]
    print(
        f"Scores{' on synthetic data' if description['synthetic'] else ''}. "
        f"Levels: {' < '.join(levels)}; positive: above {levels[description['cut']]}."
    )
    print(scores.rename_axis(index=None, columns=None).to_string(float_format="%.3f"))
    print(f"Report: {finished.report}")


def show_warnings(warnings: list[str]) -> None:
    for warning in warnings:
        _warn_once(warning)


@cache
def _warn_once(warning: str) -> None:
    print(f"Warning: {warning}", file=sys.stderr)


def main(program: typer.Typer = app) -> None:
    configure_tensorflow()
    try:
        program()
    except InputError as error:
        _fail(str(error), 2)
    except FitError as error:
        _fail(str(error), 1)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            _fail("The disk is full. Free some space and run again; finished fits are kept.", 1)
        _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error), 2)


def _fail(message: str, status: int) -> None:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(status)
