"""What ``import dgl`` finds under ``python -m edgewise``. It puts Edgewise in its own place."""

from edgewise import aliases

aliases.stand_in_for_dgl()
