"""The checks of `diagnose`. Each takes a `Case`, and returns it repaired and with its findings.

Later checks see the repaired case, which is how a cause is reported and its echoes are not.
"""
