"""Records and texts: reading, parsing, and encoding as tensors."""
