"""What examples/deploy/classify.c does, from the same files, in Python with PyG."""

import sys

import numpy as np
import torch
from safetensors.torch import load_file

from examples.deploy.gat import Gat

if __name__ == "__main__":
    with open(sys.argv[2], "rb") as file:
        nodes, edges, features = np.fromfile(file, np.int64, 3).tolist()
        edge_index = torch.from_numpy(np.fromfile(file, np.int32, 2 * edges)).view(2, edges).long()
        x = torch.from_numpy(np.fromfile(file, np.float32)).view(nodes, features)
    state = load_file(sys.argv[1])
    model = Gat(features, len(state["second.bias"])).eval()
    model.load_state_dict(state)
    with torch.inference_mode():
        print(*model(x, edge_index).argmax(1).tolist(), sep="\n", flush=True)
