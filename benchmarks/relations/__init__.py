"""One R-GCN layer on a graph with typed edges, against DGL's and PyG's."""
