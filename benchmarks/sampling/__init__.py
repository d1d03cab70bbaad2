"""Neighbour sampling and mini-batch training, against DGL."""
