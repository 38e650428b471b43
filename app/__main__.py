"""`python -m pyraface`, which is also how `torchrun -m pyraface train ...` starts it."""

from pyraface.commands.main import pyraface

raise SystemExit(pyraface())
