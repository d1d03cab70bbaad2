"""Seeded random programs, each with IR text, inputs and an evaluation in plain PyTorch."""

from .program import Program, generate

__all__ = ["Program", "generate"]
