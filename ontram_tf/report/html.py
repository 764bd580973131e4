"""Self-contained HTML pages from the templates. Every value is escaped."""

from base64 import b64encode
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ontram_tf.files import write_text


def write_page(path: Path, template: str, **values: Any) -> Path:
    loader = PackageLoader("ontram_tf.report")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.filters["png"] = lambda png: f"data:image/png;base64,{b64encode(png).decode()}"
    write_text(path, environment.get_template(template).render(values))
    return path
