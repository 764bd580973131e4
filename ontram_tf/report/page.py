"""report.html and figures/, from a result folder's files alone."""

from pathlib import Path

from ontram_tf.report.figures import write_figures
from ontram_tf.report.headline import image_gains, treatment_effects
from ontram_tf.report.html import write_page
from ontram_tf.report.tables import report_tables
from ontram_tf.report.view import Results
from ontram_tf.results import EXTERNAL, REPORT


def write_report(folder: Path) -> Path:
    results = Results.read(folder)
    figures = write_figures(results, folder / "figures")
    peer = results.tables.get("polr_comparison")
    external = (
        Results.read(folder / EXTERNAL) if results.description["settings"].get("external") else None
    )
    return write_page(
        folder / REPORT,
        "report.html",
        results=results,
        study=results.description,
        figures={name: file.read_bytes() for name, file in figures.items()},
        tables=report_tables(results),
        gains=image_gains(results),
        treatment=list(treatment_effects(results)),
        external=external,
        external_tables=report_tables(external) if external else {},
        peer_gap=None if peer is None else peer["difference"].abs().max(),
    )
