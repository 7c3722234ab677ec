"""Text that nobody read, and speech that has no text.

Anchors tie the text to the model's reading. Between two of them, the words at either edge that
resemble that reading are kept. What is left in the middle is a passage, if it is long enough and
the emissions bear it out.
"""

from .search import fit_to_recording

__all__ = ["fit_to_recording"]
