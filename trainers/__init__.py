"""Command lines: `python -m trainers.qa`, `trainers.hsmm` and `trainers.poem`."""
