"""From frames to events: which face is which, and who each visit is."""
