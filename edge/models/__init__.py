"""The bundle, and the runtimes that make its networks callable."""
