"""The CTC debugger. Python decides what there is to see, and three thin views draw it.

    examined -> scene, parts -> widget (live), page (saved), picture (Matplotlib)

`opening` and `media` read the arguments. `state` holds the item in view and answers the widget, and
`corrections` holds every item's edits. The widget and the page both run the scripts in browser/.
"""

from .examined import Examined
from .opening import debug_ctc
from .state import Debugger

__all__ = ["Debugger", "Examined", "debug_ctc"]
