"""How a result shows in a notebook: its summary, its main figure and its tables."""

from base64 import b64encode
from html import escape

from idealobserver.core.result import Result
from idealobserver.reporting.kinds import KINDS, drawings_of

_MOST_ROWS = 60


def notebook_html(result: Result) -> str:
    """The HTML of a result of any kind."""
    parts = [f'<pre style="white-space: pre-wrap">{escape(repr(result))}</pre>']
    try:
        parts.append(_main_figure(result))
    except Exception as error:  # a result that a user built or cut down may lack what its figure needs
        parts.append(f"<p>The figure could not be drawn ({escape(repr(error))}).</p>")
    for name, table in result.tables.items():
        body = table.to_html(index=False, max_rows=_MOST_ROWS, na_rep="")
        parts.append(f"<details><summary>{escape(name)}</summary>{body}</details>")
    # These classes stop MathJax from setting a label between dollar signs as a formula.
    return "\n".join(['<div class="tex2jax_ignore mathjax_ignore">', *parts, "</div>"])


def _main_figure(result: Result) -> str:
    if result.kind not in KINDS:
        return ""
    main = next(iter(drawings_of(result).values()), None)
    if main is None:
        return ""
    source = "data:image/svg+xml;base64," + b64encode(main.svg(result)).decode()
    caption = escape(main.caption)
    return f'<figure><img alt="{caption}" src="{source}"><figcaption>{caption}</figcaption></figure>'
