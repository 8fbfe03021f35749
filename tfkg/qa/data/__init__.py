"""Graph and question files, and the embedded sample."""
