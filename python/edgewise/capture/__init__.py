"""Turns PyTorch code into ``graph`` dialect text. It knows nothing of DGL's API.

``tracing`` gets a guarded ATen graph from Dynamo, and ``importer`` writes it as the body of a
region. Importing Dynamo takes a second, so this file imports neither.
"""
