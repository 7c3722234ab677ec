"""The debugger as an ipywidget: four traits, and a reply to each request of the browser's."""

from collections.abc import Callable
from typing import Any

import anywidget
import traitlets

from .wire import asset, module, packed


class DebuggerWidget(anywidget.AnyWidget):
    """Sound goes in replies and never in a trait, so a reload has nothing to play."""

    _esm = module("widget")
    _css = asset("debugger.css")

    shown = traitlets.Bytes().tag(sync=True)
    table = traitlets.Bytes().tag(sync=True)
    file = traitlets.Bytes().tag(sync=True)
    view = traitlets.Dict().tag(sync=True)

    def __init__(self, answer: Callable[[dict[str, Any]], object], **traits: Any) -> None:
        super().__init__(**traits)
        self._answer = answer
        self.on_msg(self._reply)

    def _reply(self, _: object, request: dict[str, Any], buffers: object) -> None:
        try:
            reply = packed(self._answer(request))
        except Exception as error:  # A callback's traceback goes to a log that nobody reads.
            self.send({"id": request["id"], "error": str(error)})
            if not isinstance(error, ValueError):
                raise
        else:
            self.send({"id": request["id"]}, [reply])
