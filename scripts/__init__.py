"""Benchmarks, measurements, and the recipes that rebuild the built-in model. Run each as `python -m scripts.NAME`."""
