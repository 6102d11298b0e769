"""The template environment of the HTML pages and the SVG figure."""

import html
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from emocue.analysis.statistics import classify_valence
from emocue.writers.formatting import format_count, format_single_line, format_time


def load_template(name: str) -> Template:
    """Return the template `name` of this package, with autoescaping on."""
    return _create_environment().get_template(name)


def embed_page(page: str) -> str:
    """Return the HTML `page` in a frame, which isolates its styles and script from a notebook."""
    # IPython warns about HTML that starts with an iframe.
    return (
        '<div><iframe title="Emotions" sandbox="allow-scripts" '
        'style="width:100%;height:720px;border:1px solid #8884;border-radius:8px;resize:vertical"'
        f' srcdoc="{html.escape(page)}"></iframe></div>'
    )


@cache
def _create_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("emocue.writers"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        time=format_time,
        count_of=format_count,
        percent="{:.0%}".format,
        signed="{:+z.2f}".format,
        thousands="{:,}".format,
        sentiment=classify_valence,
        single_line=format_single_line,
    )
    return environment
