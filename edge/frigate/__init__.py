"""Naming the people in the events of Frigate, the video recorder."""
