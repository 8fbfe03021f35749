"""The neural parts of the two hidden semi-Markov models."""
