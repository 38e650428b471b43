"""The calibration and the people that a bundle carries."""

from typing import Any

import numpy as np

from pyraface.edge.defaults import FALSE_ACCEPT_RATE
from pyraface.edge.identity.calibration import Calibration
from pyraface.edge.identity.matching import Matcher, Person
from pyraface.edge.identity.template import Template
from pyraface.edge.models.bundle import Bundle
from pyraface.edge.vectors import unit
from pyraface.edge.vision.model import Model


def carried_people(bundle: Bundle) -> list[Person]:
    totals = bundle.array("people")
    rows = zip(bundle.manifest.people, () if totals is None else totals)
    return [Person(p["name"], Template(total, p["weight"], p["photos"], p["closeness"])) for p, total in rows]


def add_people(bundle: Bundle, people: list[Person]) -> None:
    bundle.add_array("people", np.stack([person.template.total for person in people]))
    bundle.manifest.people = [
        {"name": p.name, "photos": p.photos, "weight": p.template.weight, "closeness": p.template.closeness}
        for p in people
    ]


def open_matcher(model: Model, rate: float = FALSE_ACCEPT_RATE) -> Matcher:
    """With nobody enrolled yet."""
    manifest = model.bundle.manifest
    calibration = read_calibration(manifest.calibration, model.bundle.array("cohort"))
    if calibration is None or not len(calibration.cohort):  # of format 2, and never measured outside its own set
        from pyraface.edge.identity.world import against_the_world

        calibration = against_the_world(
            model, calibration, [person.template for person in carried_people(model.bundle)]
        )
    return Matcher(calibration, rate, manifest.closed_set)


def read_calibration(fields: dict[str, Any] | None, cohort: np.ndarray | None) -> Calibration | None:
    cohort = np.empty((0, 0), np.float32) if cohort is None else unit(cohort.astype(np.float32))
    if fields and "impostors" not in fields:
        from pyraface.edge.identity.migration import from_thresholds

        return from_thresholds(fields, cohort)
    return Calibration.from_json(fields, cohort) if fields else None


def add_calibration(bundle: Bundle, calibration: Calibration) -> None:
    """Only directions matter in the cohort, so each vector is stretched to fill int8."""
    bundle.manifest.calibration, cohort = calibration.to_json(), calibration.cohort
    bundle.add_array("cohort", (cohort * (127 / np.abs(cohort).max(1, keepdims=True))).round().astype(np.int8))
