"""Show a widget so that its still picture comes back once its kernel is gone.

A saved notebook keeps only a widget's id. JupyterLab prefers that id to the picture beside it, and
after a restart prints "model not found". So a hidden copy of the still follows the widget, with a
style rule that shows it in place of a widget that has nothing to show.
"""

import html
import os
from collections.abc import Mapping
from typing import Any

from IPython.display import publish_display_data

# Such a widget's output holds a message at most, and no element.
_DEAD = ".jp-OutputArea-child:not(:has(.jp-OutputArea-output > *))"
_SWAP = f"""<style>
{_DEAD}:has(+ * .npuops-still) {{ display: none }}
{_DEAD} + * .npuops-still {{ display: block !important }}
</style>"""


def display_with_still(bundle: Mapping[str, Any], width: int | None = None) -> None:
    """Display a widget that outlives its kernel as a still. Call it from `_ipython_display_`.

    Parameters
    ----------
    bundle : mapping of str to object
        By MIME type: the widget's view, "text/plain", and "image/png" in base64 or "text/html".
    width : int, optional
        The width to show the picture at, in CSS pixels. By default it is the picture's own.
    """
    publish_display_data(dict(bundle), {"image/png": {"width": width}} if width else None)
    # Jupyter's server sets this. Other editors, nbval and nbconvert have no use for the copy.
    if "JPY_SESSION_NAME" in os.environ:
        still = bundle.get("text/html") or _image(bundle, width)
        hidden = f'<div class="npuops-still" hidden style="display:none">{still}</div>'
        publish_display_data({"text/html": _SWAP + hidden})


def _image(bundle: Mapping[str, Any], width: int | None) -> str:
    size = f' width="{width}"' if width else ""
    description = html.escape(bundle["text/plain"])
    return f'<img src="data:image/png;base64,{bundle["image/png"]}" alt="{description}"{size}>'
