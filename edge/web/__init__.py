"""The web server of `edge-run --web` and `pyraface serve`."""
