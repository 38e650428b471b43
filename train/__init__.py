"""Photos to a run: training in PyTorch."""
