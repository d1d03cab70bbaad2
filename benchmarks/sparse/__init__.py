"""The benchmark of sparse formats: conversions, and sparse node features."""
