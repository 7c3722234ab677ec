"""Explain a profile from a device: `table` reads it, `kinds` routes it, `report` sums up."""

from .report import Launch, Profile, read_profile

__all__ = ["Launch", "Profile", "read_profile"]
