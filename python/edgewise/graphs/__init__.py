"""The graph class. Each module adds one group of methods, and ``dglgraph`` joins them."""
