"""The CTC debugger. Python decides what there is to see, and three thin views draw it.

    given -> examined -> scene, parts -> widget (live), page (saved), picture (Matplotlib)

`state` holds what the user has done, and answers the widget. The widget and the page both run
the module in browser/.
"""

from .examined import Examined
from .opening import debug_ctc
from .state import Debugger

__all__ = ["Debugger", "Examined", "debug_ctc"]
