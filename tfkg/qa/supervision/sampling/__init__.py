"""A small grammar that makes training questions from layouts. Answering never uses it."""
