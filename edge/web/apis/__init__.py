"""The HTTP APIs of CompreFace and DeepStack, so that their clients work unchanged."""
