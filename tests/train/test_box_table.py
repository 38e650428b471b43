import zipfile
from pathlib import Path

import pytest

from pyraface import PyrafaceError
from pyraface.train.box_table import published_boxes

CLEAN = "file,x,y,w,h\na.jpg,10,20,30.5,40\nsub/Zoë.jpg,1200,-2,33,44\n"
BOXES = {"a.jpg": [(10, 20, 30.5, 40)], "sub/Zoë.jpg": [(1200, -2, 33, 44)]}
EUROPEAN = CLEAN.replace(",", ";").replace("30.5", "30,5")


def read(content):
    Path("set/sub").mkdir(parents=True)
    for name in BOXES:
        Path("set", name).touch()
    Path("set/boxes.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return published_boxes(Path("set"))


SAVED = {
    "clean": CLEAN,
    "Excel's UTF-8": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "Excel's Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "European": EUROPEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "quoted decimal comma": CLEAN.replace("30.5", '"30,5"'),
    "title and empty rows": "My faces,,,,\n\n" + CLEAN + ",,,,\n\n",
    "typed": CLEAN.replace("file,x,y,w,h", "Filename,X,Y,Width,Height").replace(",", " , "),
    "more columns": "".join(f"{n},{line},\n" for n, line in enumerate(CLEAN.splitlines())),
    "Windows paths": CLEAN.replace("sub/Zoë.jpg", ".\\sub\\Zoe\u0308.JPG"),
}


@pytest.mark.parametrize("kind", SAVED)
def test_every_way_of_saving_gives_the_same_boxes(kind):
    assert read(SAVED[kind]) == BOXES


def test_a_table_in_a_zip():
    with zipfile.ZipFile("set.zip", "w") as archive:
        for name in (*BOXES, "Boxes.CSV"):
            archive.writestr(name, CLEAN)
    assert published_boxes(Path("set.zip")) == BOXES


def test_an_empty_box_is_left_out(caplog):
    assert read(CLEAN + "a.jpg,5,5,0,9\n") == BOXES and "line 4: the box is empty" in caplog.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        *((CLEAN.replace("33", value), "line 3.*no box") for value in ("NaN", "inf", "", "-33", "#N/A")),
        (CLEAN.replace("30.5", "30").replace("1200", '"1,200"'), "line 3.*thousands"),
        (EUROPEAN.replace("1200", "1.200"), "line 3.*thousands"),
        (CLEAN.replace("30.5", "30,5"), "line 2: 6 cells"),
        (CLEAN.replace(",44", ""), "line 3: 4 cells"),
        (CLEAN.replace("a.jpg", "b.jpg"), "line 2.*no picture 'b.jpg'"),
        (CLEAN.encode("cp1252"), "line 3.*UTF-8"),
        (CLEAN.partition("\n")[2], "no line names the columns"),
    ],
)
def test_what_cannot_be_read_for_sure_is_named(content, cause):
    with pytest.raises(PyrafaceError, match=f"boxes.csv.*{cause}"):
        read(content)
