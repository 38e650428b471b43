"""Frames to events: everything that runs on the device."""
