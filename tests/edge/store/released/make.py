"""Writes the two files beside it with the code of 0.1.0. From the top of a checkout:

mkdir /tmp/old && git archive c7add74 | tar -x -C /tmp/old && python -m venv /tmp/old/.venv
/tmp/old/.venv/bin/pip install "/tmp/old[train]" && PYTHONPATH=/tmp/old /tmp/old/.venv/bin/python <this file>
"""

from contextlib import closing
from datetime import datetime, timedelta, timezone
from pathlib import Path

from pyraface import Event, Recognizer
from pyraface.edge.sinks.visit_log import VisitLog
from tests.helpers import ANN, BEA, portrait, variant

gallery, visits = (Path(__file__).with_name(f"{name}.sqlite") for name in ("gallery", "visits"))
gallery.unlink(missing_ok=True)
visits.unlink(missing_ok=True)

with Recognizer(gallery=gallery) as recognizer:
    recognizer.enroll("Grace", portrait(ANN))
    recognizer.rename("Grace", "Ann")
    recognizer.disown("Ann", recognizer.model.find(variant(BEA, 1))[0].crop)
    recognizer.enroll("Wilhelmina", portrait(BEA))

with closing(VisitLog(visits, days=36500)) as log:
    for track, (day, name) in enumerate([(0, "Ann"), (1, None), (150, "Wilhelmina"), (150, "Zoë"), (300, "ann")]):
        time = datetime(2025, 1, 1, 12, track, tzinfo=timezone.utc) + timedelta(days=day)
        log.event(Event("recognized" if name else "unknown", name, 0.5, track, camera="door", time=time))
        if day < 300:
            log.event(Event("left", name, 0.5, track, camera="door", time=time + timedelta(seconds=30)))
