"""Edgewise against its peers. docs/benchmarks.md describes the method."""
