"""Reads poems, learns the lexicon from them, and makes training batches."""
