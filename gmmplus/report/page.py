"""Self-contained HTML pages: escaped text, embedded pictures."""

import base64
import io
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from gmmplus.io import safe_yaml
from gmmplus.io.files import write_text
from gmmplus.io.tables import format_cell
from gmmplus.io.units import format_duration


def embed(figure: Figure, dpi: int = 100) -> str:
    """A figure as a URL that holds the picture itself."""
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=dpi)
    return "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()


def write_page(template: str, path: Path, **values: Any) -> None:
    """Fill one of `templates/`, in which `figure | embed` is a picture's URL."""
    environment = Environment(
        loader=PackageLoader("gmmplus.report"), autoescape=True, undefined=StrictUndefined
    )
    environment.filters |= {"embed": embed, "yaml": safe_yaml.dump}
    environment.globals |= {"cell": format_cell, "duration": format_duration}
    write_text(path, environment.get_template(template).render(values))
