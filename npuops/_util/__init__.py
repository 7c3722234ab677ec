"""Plumbing that every layer shares: arrays, dtypes, shapes, files, sound and printing."""
