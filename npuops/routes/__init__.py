"""Where operators other than the five run: two tables, and a few rules about shapes.

The tables were read from the vendor's source, and each row names its file. They describe eager
aclnn calls. Where they do not settle a call, its engine is unknown.
"""

from .tables import Route, route_kernel

__all__ = ["Route", "route_kernel"]
