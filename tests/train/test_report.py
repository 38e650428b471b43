import numpy as np

from pyraface import read_picture
from pyraface.train.report import by_person, draw_report


def test_results_by_person_come_worst_first_and_are_drawn(tmp_path):
    results = by_person(["Ann", "$Zoë^$", "Cy"], np.array([0, 0, 1, 1]), np.array([0, 0, 1, 2]))
    assert [tuple(result.values()) for result in results] == [
        ("$Zoë^$", 2, 1, {"Cy": 1}),
        ("Ann", 2, 2, {}),
        ("Cy", 0, 0, {}),
    ]
    draw_report(tmp_path / "report.png", {"all": [[1, 0.5]]}, "title", [], results)
    assert (np.abs(read_picture(tmp_path / "report.png") - np.array((40, 50, 170))).max(2) < 10).sum() > 1000
