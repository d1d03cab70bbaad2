"""The benchmark of the key-value store."""
