"""Layouts as data: modules, the grammar of valid layouts, and their text form. NumPy only."""
