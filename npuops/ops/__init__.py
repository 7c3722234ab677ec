"""A file per operator, in the order in which a call travels.

Each has the checks and casts of the vendor's aclnn function, its router, which picks a kernel and
an engine, the call of our own kernel, and the public function. Last comes the vendor's function
alone, which `npuops.native` names. `draft.py` has the steps that all of them share.
"""
