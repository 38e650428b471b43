"""The page of `edge-run --web`."""
