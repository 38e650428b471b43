"""From vectors to people: calibration, matching and enrolment."""
