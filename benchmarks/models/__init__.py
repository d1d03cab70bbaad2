"""Unmodified PyG models under ``torch.compile(backend="edgewise")``."""
