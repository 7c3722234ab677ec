"""The operators, one to a file. Each file follows a call from top to bottom.

First come the checks and casts of the vendor's aclnn function, and its router, which picks a kernel
and an engine. Then come the computation and the public function, and last the low-level function
that `npuops.native` exports. `draft.py` has the steps that all operators share.
"""
