"""Emissions, vocabularies and transcripts from files, and alignments into files."""
