"""Model terms, design matrices, the exact fit, scores and intervals, all in NumPy."""
