"""A cross-validated study: its file, its cohort, its graph of fits and its result files."""
