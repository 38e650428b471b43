"""Photos and folders as people really save them."""

import io
import struct
import unicodedata
import zipfile
import zlib
from contextlib import nullcontext
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from PIL import Image, ImageOps

from pyraface import PyrafaceError, read_picture
from pyraface.edge.media import albums
from pyraface.edge.media.albums import list_items
from pyraface.edge.media.file_names import name_in_file
from pyraface.edge.media.overlay import label
from pyraface.edge.media.pictures import encode_picture
from tests.helpers import ANN, BEA, head, portrait, pyraface, save, scene, variant


def rotated(image, path, orientation):
    exif = Image.Exif()
    exif[0x0112] = {6: 8, 8: 6}.get(orientation, orientation)
    image.info["exif"] = exif.tobytes()
    exif[0x0112] = orientation
    ImageOps.exif_transpose(image).save(path, exif=exif)


SAVERS = {
    **{f"exif{n}.jpg": lambda image, path, n=n: rotated(image, path, n) for n in range(2, 9)},
    **{
        f"{mode}.png": lambda image, path, mode=mode: image.convert(mode).save(path)
        for mode in ("L", "LA", "RGBA", "P")
    },
    "cmyk.jpg": lambda image, path: image.convert("CMYK").save(path),
    "grey16.png": lambda image, path: save(path, np.asarray(image.convert("L")).astype(np.uint16) * 257),
    "colour16.png": lambda image, path: save(path, np.asarray(image)[..., ::-1].astype(np.uint16) * 257),
    "colour16.tif": lambda image, path: save(path, np.asarray(image)[..., ::-1].astype(np.uint16) * 257),
    "photo.webp": lambda image, path: image.save(path),
    "IMG_1.HEIC": lambda image, path: pillow_heif.from_pillow(image).save(path),
    "really a png.JPG": lambda image, path: image.save(path, "PNG"),
    "no extension": lambda image, path: image.save(path, "JPEG"),
    "Zoë 李明.jpeg": lambda image, path: image.save(path),
}


@pytest.mark.parametrize("name", SAVERS)
def test_every_form_gives_the_clean_photos_name_and_box(name, recognizer):
    Path("album").mkdir()
    SAVERS[name](Image.fromarray(portrait(ANN)[..., ::-1]), Path("album", name))
    (line,) = pyraface("identify", "album", "--json").lines
    (face,), (clean,) = line["faces"], recognizer.identify(portrait(ANN))
    assert face["name"] == "Ann" and np.abs(np.subtract(face["box"], clean.box)).max() < 16


@pytest.mark.parametrize(
    "make",
    [
        lambda: cv2.resize(portrait(ANN), (6400, 7500)),
        lambda: cv2.resize(portrait(ANN)[110:350, 175:355], (3000, 4000)),
        lambda: portrait(ANN)[140:325, 185:345],
        lambda: cv2.resize(portrait(ANN)[140:325, 185:345], (56, 64), interpolation=cv2.INTER_AREA),
        lambda: scene((ANN, 2900, 700), size=44, shape=(3000, 4000)),
    ],
    ids=["48 megapixels", "selfie", "tight crop", "small tight crop", "far away in 12 megapixels"],
)
def test_any_size_gives_the_name(make, recognizer):
    assert [face.name for face in recognizer.identify(make())] == ["Ann"]


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_photo_on_its_side_gives_every_name_at_its_own_place(degrees, recognizer):
    clean = scene((ANN, 150, 200), (BEA, 480, 260), size=48)
    expected = {face.name: face.box for face in recognizer.identify(clean)}
    faces = recognizer.identify(np.rot90(clean, -degrees // 90))
    assert {face.name for face in faces} == expected.keys() == {"Ann", None}
    for face in faces:
        x, y, width, height = expected[face.name]
        mask = np.zeros(clean.shape[:2], np.uint8)
        mask[y : y + height, x : x + width] = 1
        mask = np.rot90(mask, -degrees // 90)
        assert np.abs(np.subtract(face.box, cv2.boundingRect(mask))).max() <= 1
        assert mask[tuple(face.landmarks.astype(int).T[::-1])].all()
    bea = save("bea.png", np.rot90(scene((BEA, 300, 200), size=48), -degrees // 90))
    assert pyraface("enroll", "--name", "Bea", bea).status == 0
    assert {face.name for face in recognizer.identify(clean)} == {"Ann", "Bea"}


def test_an_inverted_face_that_passes_for_an_upright_one_is_turned(data, recognizer):
    photos = [item.picture() for item in list_items(data / "lfw.zip")[7::150]]
    deceptive = [photo for photo in photos if recognizer.model.find(np.rot90(photo, 2).copy())]
    assert len(deceptive) >= 5
    for photo in deceptive:
        upright, inverted = (recognizer.identify(one)[0] for one in (photo, np.rot90(photo, 2)))
        assert np.abs(photo.shape[1::-1] - inverted.landmarks - upright.landmarks).max() < 3


KINDS = {
    "text": str,
    "path": Path,
    "bytes": lambda name: Path(name).read_bytes(),
    "file": lambda name: io.BytesIO(Path(name).read_bytes()),
    "PIL": Image.open,
    "array": read_picture,
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_call_takes_every_kind_of_picture(kind, recognizer):
    given, clean = KINDS[kind], scene((BEA, 200, 240))
    rotated(Image.fromarray(clean[..., ::-1]), "bea.png", 6)
    assert np.array_equal(read_picture(given("bea.png")), clean)
    assert recognizer.enroll("Bea", given("bea.png")).added == 1
    assert [face.name for face in recognizer.identify(given("bea.png"))] == ["Bea"]
    assert recognizer.track(given("bea.png"))[0].box == recognizer.new_tracker().update(clean)[0].box
    recognizer.disown("Ann", given(save("crop.png", recognizer.model.find(variant(ANN, 2))[0].crop)))
    assert recognizer.identify(variant(ANN, 2))[0].name is None


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("gone.jpg", "gone.jpg: No such"),
        ("http://me:s3cret@door/a.jpg", "^http://door: "),
        (b"", "empty"),
        (None, "None"),
    ],
)
def test_what_is_no_picture_is_named(given, cause, recognizer):
    with pytest.raises(PyrafaceError, match=cause):
        recognizer.identify(given)


def png_claiming(width, height):
    chunks = (b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0), b"IDAT" + zlib.compress(b"0"))
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks
    )


@pytest.mark.parametrize("side", [15_000, 100_000])
def test_too_many_pixels_are_refused_before_decoding(side):
    with pytest.raises(PyrafaceError, match="210 megapixels"):
        read_picture(io.BytesIO(png_claiming(side, side)))


BAD = {
    "empty.jpg": (b"", "empty"),
    "cut.jpg": (encode_picture(portrait(ANN))[:9000], "truncated"),
    "cut.mp4": (b"\0\0\0\x18ftypmp42", "not a video"),
    "wall.jpg": (encode_picture(scene()), "no face"),
    "tiny.png": (encode_picture(scene((ANN, 300, 200), size=22), ".png"), "too small"),
    "blurred.png": (encode_picture(cv2.GaussianBlur(head(ANN, 100), (0, 0), 6), ".png"), "too blurred"),
    "other.jpg": (encode_picture(portrait(BEA)), "someone else"),
}


def test_each_bad_file_is_named_and_the_rest_are_enrolled():
    for number in range(3):
        save(f"people/Ann/{number}.jpg", variant(ANN, number))
    for name, (content, _) in BAD.items():
        Path("people/Ann", name).write_bytes(content)
    result = pyraface("enroll", "people", "--json")
    assert result.status == 0 and result.lines[0]["added"] + result.lines[0]["repeated"] == 3
    for name, (_, cause) in BAD.items():
        assert any(name in line and cause in line for line in result.err.splitlines()), name


def test_identify_goes_on_past_bad_paths(recognizer):
    Path("empty.jpg").touch()
    result = pyraface("identify", "missing.jpg", "empty.jpg", save("ann.jpg", portrait(ANN)), "--json")
    assert result.status == 1 and "missing.jpg: no such file" in result.err
    assert ["error" in line for line in result.lines] == [True, True, False]


class UnflaggedName(zipfile.ZipInfo):
    """As macOS writes it: UTF-8, without the flag."""

    def _encodeFilenameFlags(self):
        return self.filename.encode(), self.flag_bits


@pytest.mark.parametrize("zipped", [False, True])
def test_a_folder_from_a_mac_or_windows(zipped):
    zoe = unicodedata.normalize("NFD", "Zoë")
    content = {
        f"Export/Family/{zoe}/2024/Summer/1.jpg": encode_picture(variant(BEA, 0)),
        "Export/Family/ann/1.jpg": encode_picture(variant(ANN, 0)),
        "Export/Family/Ann /2.JPG": encode_picture(variant(ANN, 3)),
        "__MACOSX/Export/Family/ann/._1.jpg": b"junk",
        **{f"Export/Family/{n}": b"junk" for n in (".DS_Store", "ann/._1.jpg", "ann/Thumbs.db", "Nobody/desktop.ini")},
    }
    with zipfile.ZipFile("people.zip", "w") as archive:
        for name, blob in content.items():
            archive.writestr(UnflaggedName(name), blob)
            Path("people", name).parent.mkdir(parents=True, exist_ok=True)
            Path("people", name).write_bytes(blob)
    result = pyraface("enroll", "people.zip" if zipped else "people")
    assert result.status == 0 and ("Nobody: holds no photos" in result.err or zipped)
    assert pyraface("enroll", "--name", "zoë", save("2.jpg", variant(BEA, 3))).status == 0
    assert pyraface("people", "--json").lines == [{"name": "Ann", "photos": 2}, {"name": "Zoë", "photos": 2}]


@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        ({"family/Ann/1.jpg": ANN, "family/Bea/1.jpg": BEA, "family/cover.jpg": ANN}, ["Ann", "Bea"]),
        ({"Ann/1.jpg": ANN, "Ann/holiday/2.jpg": ANN}, ["Ann"]),
        ({"people/Ann/1.jpg": ANN}, ["Ann"]),
        ({"Ann/holiday/1.jpg": ANN}, []),
        ({"Ann/2023/1.jpg": ANN, "Ann/2024/1.jpg": ANN}, []),
    ],
)
def test_an_album_or_a_wrapping_folder_is_never_taken_for_a_person(layout, expected):
    for number, (name, who) in enumerate(layout.items()):
        save(f"people/{name}", variant(who, number))
    assert ("--name Ann" in pyraface("enroll", "people").err) == (not expected)
    assert [line["name"] for line in pyraface("people", "--json").lines] == expected


@pytest.mark.parametrize(
    ("name", "files"),
    [
        (
            "Ann",
            ["Ann.jpg", "Ann_1.jpg", "Ann-02.png", "Ann 3.jpg", "Ann4.jpg", "Ann - Copy (2).jpg", "Ann copy 2.jpg"],
        ),
        ("Bob Smith", ["Bob Smith (2).jpg", "Bob_Smith_0001.jpg", "Bob Smith 2024-05-01.jpg"]),
        ("Mary-Jo O'Neil Jr.", ["Mary-Jo O'Neil Jr..jpg"]),
        ("李", ["李1.jpg"]),
        ("Imogen Picard", ["Imogen Picard.jpg"]),
        (None, ["1.jpg", "IMG_0042.JPG", "DSCN0042.jpg", "P1010001.jpg", "3f9a2c.jpg", "2024-05-01 at 9.41.jpg"]),
    ],
)
def test_a_name_is_read_from_a_files_name(name, files):
    for file in files:
        with nullcontext() if name else pytest.raises(PyrafaceError, match="not a person's"):
            assert name_in_file(file) == name


def test_a_flat_folder_enrols_and_shows_how_names_were_read():
    layout = {"Ann.jpg": ANN, "ann_1.jpg": ANN, "Bea Smith (2).jpg": BEA, "Bea_Smith.jpg": BEA, "IMG_7.jpg": BEA}
    for number, (name, who) in enumerate(layout.items()):
        save(f"flat/{name}", variant(who, 3 * number % 7))
    said = pyraface("enroll", "flat").err
    assert "Ann: named by Ann.jpg, ann_1.jpg" in said and "IMG_7.jpg: its name is" in said
    assert pyraface("people", "--json").lines == [{"name": "Ann", "photos": 2}, {"name": "Bea Smith", "photos": 2}]


@pytest.mark.parametrize(
    ("layout", "cause"),
    [
        ({"beach.jpg": ANN, "party.jpg": ANN}, "seem to show one person"),
        ({"staff01.jpg": ANN, "staff02.jpg": BEA}, "two numbered people"),
        ({"Zo\x07/1.jpg": ANN}, "no subfolder has a usable name"),
        ({"IMG_1.jpg": ANN}, "no file is named for a person"),
        ({"office/Ann.jpg": ANN, "office/Ann_1.jpg": ANN, "office/Bea.jpg": BEA}, "or hold people such as 'Ann'"),
    ],
)
def test_file_names_that_may_be_no_names_enrol_nobody(layout, cause):
    for number, (name, who) in enumerate(layout.items()):
        save(f"flat/{name}", variant(who, number))
    result = pyraface("enroll", "flat")
    assert result.status == 1 and cause in result.err and not pyraface("people", "--json").lines


def test_an_oddly_typed_exif_tag_does_not_matter():
    tags = struct.pack("<HHIHH", 0x112, 3, 1, 6, 0) + struct.pack("<HHI4s", 0x11A, 2, 3, b"72")
    Image.new("RGB", (8, 4)).save("odd.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0\x02\0" + tags + bytes(4))
    picture = read_picture("odd.jpg")
    assert picture.shape == (8, 4, 3) and picture.flags.writeable


def test_an_archive_writes_nothing_and_is_limited(tmp_path, monkeypatch):
    with zipfile.ZipFile("people.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("Ann/1.jpg", "../escaped/1.jpg", "Ann/../../2.jpg"):
            archive.writestr(name, encode_picture(portrait(ANN)))
        archive.writestr("Ann/zeros.jpg", bytes(3 * 2**20))
    monkeypatch.setattr(albums, "MAX_PACKED_PICTURE", 2**20)
    assert "zeros.jpg: unpacks to more than the limit" in pyraface("enroll", "people.zip").err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["home", "people.zip"]
    assert not (tmp_path.parent / "escaped").exists()
    monkeypatch.setattr(albums, "MAX_UNPACKED", 2**21)
    result = pyraface("enroll", "people.zip")
    assert result.status == 1 and "people.zip: unpacks to more than the limit" in result.err


def test_a_link_back_to_its_own_folder_is_not_followed():
    save("people/Ann/1.jpg", portrait(ANN))
    Path("people/Ann/loop").symlink_to("..")
    assert len(albums.list_items("people")) == 1


def write_font(path, letters):
    """Each letter is a bar of its own height."""
    builder, glyphs = FontBuilder(1000), {}
    for number, name in enumerate([".notdef", *(f"u{ord(letter):X}" for letter in letters)], 1):
        pen = TTGlyphPen(None)
        pen.moveTo((0, 0)), pen.lineTo((0, 90 * number)), pen.lineTo((500, 90 * number)), pen.lineTo((500, 0))
        pen.closePath()
        glyphs[name] = pen.glyph()
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap({ord(letter): f"u{ord(letter):X}" for letter in letters})
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (600, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": path.stem, "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)


def test_names_in_any_script_are_drawn_in_the_font_that_has_them(program, tmp_path, monkeypatch):
    program("fc-match")
    write_font(tmp_path / "Latin.ttf", "Zoëé")
    write_font(tmp_path / "Han.ttf", "李明王芳")
    Path("fonts.conf").write_text(
        f"<fontconfig><dir>{tmp_path}</dir><cachedir>{tmp_path}/cache</cachedir></fontconfig>"
    )
    monkeypatch.setenv("FONTCONFIG_FILE", str(tmp_path / "fonts.conf"))
    for first, second in (("李明", "王芳"), ("Zoë", "Zoé")):  # missing glyphs would be one and the same box
        assert not np.array_equal(label(first, 20, (0, 0, 0)), label(second, 20, (0, 0, 0)))
