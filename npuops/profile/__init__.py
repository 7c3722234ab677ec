"""Explain a profile from a device: `table` reads it, `routes` asks the model, `report` tells."""

from .report import Launch, Profile, read_profile

__all__ = ["Launch", "Profile", "read_profile"]
