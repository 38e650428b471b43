"""The command line: it parses and prints, and imports heavy libraries only inside the command that needs them."""
