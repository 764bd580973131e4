"""The thesis's validation of DICOM against labelled JPG slices (its section 3.1)."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ontram_tf import cli, workflow

DEFAULT = {"batch_size": 64, "patience": 30}  # This deep network is slow to start.
PUBLISHED = DEFAULT | {"epochs": 400, "patience": 400}


def main(
    labels: Annotated[Path, Argument(help="A table with id, slice and label (0 or 1).")],
    pictures: Annotated[str, Argument(help="The folders of JPG or PNG slices, as 'jpg/{id}'.")],
    dicom: Annotated[str, Argument(help="The DICOM folders, as 'dicom/{id}'.")],
    out: Annotated[Path, Argument(help="Where to write.")],
    train: Annotated[bool, Option(help="Without it, only match the slices.")] = True,
    size: Annotated[int, Option(min=8, max=1024, help="Pixels per side.")] = 192,
    epochs: Annotated[int | None, Option(min=1, help="The most epochs.")] = None,
    published: Annotated[bool, Option("--published", help="Run all 400 epochs.")] = False,
    series: Annotated[str | None, Option(help="Part of the DWI's description.")] = None,
    top_first: Annotated[bool, Option("--top-first", help="Pictures run downward.")] = False,
    synthetic: Annotated[bool, Option("--synthetic", help="Label the figure synthetic.")] = False,
    workers: cli.Workers = None,
    scheduler: cli.Scheduler = None,
    threads: cli.Threads = None,
) -> None:
    """Match pictures to DICOM slices, carry their labels over, and train a network on each form."""
    settings = (PUBLISHED if published else DEFAULT) | ({"epochs": epochs} if epochs else {})
    done = workflow.validate_dicom(
        labels,
        pictures,
        dicom,
        out,
        size=size,
        settings=settings if train else None,
        series=series,
        top_first=top_first,
        synthetic=synthetic,
        workers=workers,
        scheduler=scheduler,
        threads=threads,
    )
    cli.show_warnings(done.warnings)
    for flag, count in done.flags["flag"].value_counts().items():
        print(f"{count} flagged: {flag}")
    print(f"Pairs: {done.pairs}")
    if done.scores is not None:
        print(done.scores.pivot_table("value", "model", "metric", sort=False).round(3))


if __name__ == "__main__":
    cli.run_script(main)
