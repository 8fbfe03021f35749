"""The training loop, run directory and exporter that every model uses."""
