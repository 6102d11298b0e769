"""The page at /, which shares the report's styles."""

from collections.abc import Sequence

from jinja2 import ChoiceLoader, PackageLoader
from starlette.responses import HTMLResponse

from emocue.readers import recordings
from emocue.server.options import ServerOptions
from emocue.writers.formatting import MIN_CONFIDENCE
from emocue.writers.pages import load_template
from emocue.writers.palette import assign_styles, sort_by_sentiment

# The report's frame inherits this policy, and has inline styles and scripts. The microphone's
# worklet is a blob.
_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline' blob:; "
    "img-src data:; connect-src 'self'; frame-src blob:; form-action 'none'; frame-ancestors 'none'"
)


def render_page(emotions: Sequence[str], options: ServerOptions) -> HTMLResponse:
    """Render the page for a model with `emotions`, on a server with `options`."""
    loader = ChoiceLoader([PackageLoader("emocue.server"), PackageLoader("emocue.writers")])
    environment = load_template("page.html").environment.overlay(loader=loader)
    palette = assign_styles(emotions)
    config = {
        "emotions": sort_by_sentiment(palette),
        "minConfidence": MIN_CONFIDENCE,
        "maxBytes": options.max_bytes,
        "recordingSuffixes": sorted(recordings.SUFFIXES),
    }
    html = environment.get_template("home.html").render(
        palette=palette, config=config, requires_token=bool(options.token)
    )
    return HTMLResponse(html, headers={"Content-Security-Policy": _CONTENT_SECURITY_POLICY})
