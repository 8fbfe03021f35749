"""Readers for users' files, the data models that they produce, and vocabularies."""
