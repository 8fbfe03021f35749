"""Sources of training layouts: SQL, sampling, and search from answers."""
