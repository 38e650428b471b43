"""The liveness network, and the live and held-up faces that it learns from."""
