"""Numeric constants that the models share."""

MASKED_LOGIT = -1e9
"""The logit of an excluded choice. It is finite, so that sums and gradients stay free of NaN."""
