"""The page in Chromium, 320 pixels wide unless a test says otherwise."""

import asyncio
import csv
import re
import signal
import subprocess
import threading
from contextlib import contextmanager
from datetime import date, timedelta
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import expect

from pyraface.edge.identity import guide
from pyraface.edge.media.pictures import encode_picture
from pyraface.edge.store.retention import Keeping
from pyraface.edge.web import history
from scripts.servers import free_port, listens, rtsp_stream
from tests.edge.page.door import MISFITS, TOKEN, api, came, fetch, filming, name_for, names
from tests.helpers import ANN, BEA, BIN, PORTRAITS, EdgeRun, portrait, pyraface, scene, until, variant, write_video

MARKUP = '<img src=x onerror="document.title=1">=Zoë/#?'
LONG = "Maximiliana Featherstonehaugh-Cholmondeley " + "W" * 60


def go(tab, server, screen=""):
    tab.goto(f"http://127.0.0.1:{server.port}/#/{screen}")


def press(tab, *labels):
    """Buttons, one after another, in the dialog while one is open."""
    for label in labels:
        scope = tab.locator("dialog[open], body:not(:has(dialog[open]))")
        scope.get_by_role("button", name=re.compile(f"^{re.escape(label)}")).first.click()


def enter(tab, text):
    tab.locator("dialog").get_by_label("Name", exact=True).fill(text)
    tab.keyboard.press("Enter")


def choose(tab, *pictures):
    files = [{"name": "image.jpg", "mimeType": "image/jpeg", "buffer": content} for content in pictures]
    with tab.expect_file_chooser() as chooser:
        press(tab, "Choose photos")
    chooser.value.set_files(files)


def says(tab, selector, text):
    expect(tab.locator(selector)).to_contain_text(text)


@contextmanager
def prefixed(server, prefix):
    """A proxy that takes the prefix off each request's path, and changes nothing else."""

    async def pipe(reader, writer):
        while chunk := await reader.read(2**16):
            writer.write(re.sub(rb"^(GET|POST) %s/" % prefix.encode(), rb"\1 /", chunk))
        writer.close()

    async def relay(reader, writer):
        back, forth = await asyncio.open_connection("127.0.0.1", server.port)
        await asyncio.gather(pipe(reader, forth), pipe(back, writer), return_exceptions=True)

    proxy = asyncio.run_coroutine_threadsafe(asyncio.start_server(relay, "127.0.0.1", 0), server._loop).result()
    yield f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}{prefix}/"
    server._loop.call_soon_threadsafe(proxy.close)


def test_signing_in_and_out_under_a_path_prefix(serve, recognizer, tab):
    served, outside = serve(token=TOKEN), []
    came(recognizer, variant(ANN, 1))
    tab.on("request", lambda request: "/door/" in request.url or outside.append(request.url))
    with prefixed(served, "/door") as address:
        tab.goto(address)
        for token in ("not-the-right-token", TOKEN):
            tab.get_by_label("token").fill(token)
            tab.keyboard.press("Enter")
            says(tab, "main", "Ann" if token == TOKEN else "not this device's token")
        assert TOKEN not in tab.url + str(tab.context.cookies())
        tab.get_by_role("link", name="Ann").click()
        expect(tab.get_by_alt_text("Photo 1")).to_have_js_property("naturalWidth", 112)
        press(tab, "Sign out")
        expect(tab.get_by_label("token")).to_be_visible()
        assert tab.url == address and not tab.context.cookies() and not outside


def test_a_site_in_the_same_browser_gets_nothing(served, recognizer, tab, tmp_path):
    Path("index.html").write_text("<p>Another site")
    other = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=other.serve_forever, args=[0.01], daemon=True).start()
    tab.goto(f"http://127.0.0.1:{other.server_port}/")
    script = """async ([base, portrait]) => {
        const body = '{"name": "Ann"}';
        await fetch(`${base}/api/person/remove`, {method: "POST", mode: "no-cors", body}).catch(() => {});
        const picture = Object.assign(new Image(), {src: `${base}/${portrait}`});
        return (await Promise.allSettled([fetch(`${base}/api/people`), picture.decode()])).map((r) => r.status);
    }"""
    given = [f"http://127.0.0.1:{served.port}", api(served, "person?name=Ann")["picture"]]
    assert tab.evaluate(script, given) == ["rejected", "rejected"]
    other.shutdown()
    assert recognizer.people() == {"Ann": 1}


def test_the_history_is_grouped_filtered_and_says_what_is_kept(serve, recognizer, tab, monkeypatch):
    monkeypatch.setattr(history, "PAGE", 3)
    for who, days_ago, camera in ((ANN, 0, "door"), (BEA, 0, "yard"), (ANN, 1, "yard"), (BEA, 3, "door")):
        came(recognizer, variant(who, 1), days_ago, camera)
    came(recognizer, variant(BEA, 1), 4, kind="spoof")
    go(tab, serve(keeping=Keeping(pictures=False)), "history")
    rows = tab.locator(".visit strong")
    expect(tab.locator(".day")).to_have_text(["Today", "Yesterday"])
    press(tab, "Show earlier visits")
    expect(rows).to_have_text(["Stranger", "Ann", "Ann", "Stranger", "Held-up picture"])
    tab.get_by_label("Camera").select_option("yard")
    expect(rows).to_have_text(["Stranger", "Ann"])
    tab.get_by_role("combobox", name="Kind").select_option("Strangers")
    tab.reload()
    expect(rows).to_have_text(["Stranger"])
    tab.get_by_role("combobox", name="Person").select_option("Ann")
    says(tab, "main", "No match")
    tab.get_by_text("Visits for 90 days, without pictures").click()
    press(tab, "Erase all visits", "Erase")
    says(tab, "#toast", "erased")
    assert names(recognizer) == [] and recognizer.people() == {"Ann": 1}


def test_a_group_is_named_by_mistake_and_the_mistake_is_mended(served, recognizer, tab):
    for number in range(3):
        came(recognizer, variant(BEA, number))
    go(tab, served, "review")
    says(tab, ".offer", "This face came 3 times")
    press(tab, "Name")
    enter(tab, "ann")
    press(tab, "Yes, it is Ann")
    says(tab, "#toast", "3 visits named Ann")
    came(recognizer, variant(BEA, 3))
    tab.get_by_role("link", name="History").click()
    expect(tab.locator(".visit strong")).to_have_text(["Ann"] * 4)
    press(tab, "Wrong?", "That is not me", "Continue")
    expect(tab.locator(".visit strong")).to_have_text(["Stranger"] * 4)
    assert name_for(recognizer, BEA) is None and recognizer.people() == {"Ann": 1}
    go(tab, served, "people?name=Ann")
    press(tab, "Undo marked face 1")
    expect(tab.locator(".visit")).to_have_count(4)
    press(tab, "Wrong?", "That is someone else")
    enter(tab, MARKUP)
    press(tab, "Continue")
    says(tab, "#toast", f"4 visits named {MARKUP}")
    tab.get_by_role("link", name="People").click()
    tab.get_by_role("link", name="Zoë").click()
    expect(tab.locator("h1")).to_have_text(MARKUP)
    assert name_for(recognizer, BEA) == MARKUP and tab.title() == f"{MARKUP} · Pyraface"


def test_a_near_miss_takes_one_tap_and_nothing_else_starts_meanwhile(served, recognizer, tab):
    came(recognizer, variant(ANN, 1), kind="unknown", name=None)
    came(recognizer, variant(BEA, 1))
    go(tab, served, "review")
    expect(tab.locator(".offer h3")).to_have_text(["Is this Ann?", "This face came once"])
    with recognizer.gallery.database.writing():
        press(tab, "Yes", "Name")
        says(tab, "#toast", "Still working")
        expect(tab.locator("dialog")).to_be_hidden()
    says(tab, "#toast", "1 visit named Ann. 1 photo added.")
    assert names(recognizer) == ["Ann", None] and recognizer.people() == {"Ann": 2}


def test_each_upload_gets_its_own_answer_and_another_person_a_question(served, recognizer, tab):
    go(tab, served, "people?name=Ann")
    press(tab, "Add photos")
    pictures = [encode_picture(picture) for picture in (variant(ANN, 1), scene(), variant(BEA, 1), portrait(ANN))]
    with recognizer.gallery.database.writing():
        choose(tab, *pictures, b"some text")
        expect(tab.locator("dialog progress")).to_have_js_property("value", 5)
    says(tab, "dialog", "Is this really Ann?")
    assert recognizer.people() == {"Ann": 2}
    press(tab, "Leave them out")
    results = ["Added", "No face found", "does not clearly match", "Enrolled already", "not a picture"]
    expect(tab.locator(".results .detail")).to_contain_text(results)
    assert not re.search("--|/", tab.inner_text("dialog")) and not tab.evaluate(MISFITS)
    press(tab, "Done", "Add photos")
    choose(tab, pictures[2])
    tab.get_by_role("checkbox").check()
    press(tab, "Add those ticked", "Done")
    expect(tab.get_by_text(re.compile(r"Quality \d+%"))).to_have_count(3)
    press(tab, "Remove photo 3", "Remove")
    expect(tab.locator(".photo")).to_have_count(2)
    assert name_for(recognizer, BEA) is None


def test_names_are_found_however_they_are_spelled(served, recognizer, tab):
    recognizer.rename("Ann", "Zoë")
    recognizer.enroll("O'Neil", portrait(BEA))
    go(tab, served, "people")
    for typed, found in (("zoe", "Zoë"), ("O’Neil", "O'Neil")):
        tab.get_by_role("searchbox").fill(typed)
        expect(tab.locator(".person strong")).to_have_text([found])
        press(tab, "Add a person")
        enter(tab, typed)
        press(tab, f"Yes, {found}")
        choose(tab, encode_picture(variant(ANN if found == "Zoë" else BEA, 1)))
        press(tab, "Done")
    assert recognizer.people() == {"O'Neil": 2, "Zoë": 2}
    for typed, words in (("Oniel", "No matchDid you mean O'Neil?"), ("nobody", "No match")):
        tab.get_by_role("searchbox").fill(typed)
        expect(tab.locator(".empty")).to_have_text(words)


def test_renaming_merging_and_deleting_with_only_a_keyboard(served, recognizer, tab):
    def activate(label):
        expect(target := tab.get_by_role("button", name=label, exact=True)).to_be_enabled()
        until(lambda: target.evaluate("e => e === document.activeElement") or tab.keyboard.press("Tab"))
        tab.keyboard.press("Enter")

    def type_in(text):
        expect(tab.locator("dialog input")).to_be_focused()
        tab.keyboard.press("Control+a")
        tab.keyboard.type(f"{text}\n")

    recognizer.enroll("Annie", variant(ANN, 2), trust=True)
    tab.set_viewport_size({"width": 1280, "height": 800})
    go(tab, served, "people?name=Ann")
    activate("Rename")
    type_in("annie")
    says(tab, "dialog .problem", "someone else already")
    tab.keyboard.press("Escape")
    expect(tab.get_by_role("button", name="Rename")).to_be_focused()
    tab.keyboard.press("Enter")
    type_in("Grace")
    expect(tab.get_by_role("heading", name="Grace", exact=True)).to_be_focused()
    activate("Merge")
    type_in("Annie")
    activate("Keep the name Grace")
    says(tab, ".profile", "Grace2 photos")
    activate("Delete")
    expect(tab.get_by_role("heading", name="Delete Grace?")).to_be_focused()
    tab.keyboard.press("Tab")
    tab.keyboard.press("Enter")
    says(tab, "main", "Nobody is enrolled yet")


def test_the_camera_is_a_choice_takes_only_the_first_person_and_can_be_cancelled(serve, recognizer, tab, monkeypatch):
    monkeypatch.setattr(guide, "SECONDS", 60)
    monkeypatch.setattr(guide, "VIEWS", 2)
    recognizer.remove("Ann")
    served, in_view = serve(cameras=["door"]), [variant(ANN, 0)]
    with filming(served, lambda: in_view[-1]):
        go(tab, served)
        for cancelled in (True, False):
            expect(tab.locator("#health")).to_have_text("Live")
            press(tab, "Add a person")
            enter(tab, "Ann")
            expect(tab.locator(".option strong")).to_have_text(["Choose photos", "Use the camera"])
            assert not api(served, "status")["enrolling"]
            press(tab, "Use the camera")
            says(tab, ".advice", "your head a little")
            if cancelled:
                press(tab, "Cancel")
                until(lambda: not api(served, "status")["enrolling"])
                assert not recognizer.people()
        in_view.append(variant(BEA, 0))
        says(tab, ".advice", "Only the first person")
        in_view.append(variant(ANN, 3))
        says(tab, "dialog h2", "Added 2 photos of Ann")
    assert [name_for(recognizer, who, 1) for who in (ANN, BEA)] == ["Ann", None]


def test_attendance_is_corrected_and_exported(served, recognizer, tab):
    recognizer.enroll("=Bea", portrait(BEA))
    came(recognizer, variant(ANN, 1), 2)
    first, last = (str(date.today() - timedelta(ago)) for ago in (2, 1))
    go(tab, served, "attendance")
    for label, day in (("From", first), ("To", last)):
        tab.get_by_label(label, exact=True).fill(day)
    expect(tab.locator("summary .detail")).to_have_text(["2 days", "0 in · 2 absent", "1 in · 1 absent"])
    press(tab, "Correct the day of =Bea")
    for label, time in (("First in", "09:00"), ("Last out", "17:30")):
        tab.get_by_label(label).fill(time)
    press(tab, "Save")
    expect(tab.get_by_role("row").filter(has_text="Set by hand")).to_contain_text("8 h 30 min")
    with tab.expect_download() as download:
        press(tab, "CSV")
    rows = list(csv.reader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert ["'=Bea", last, f"{last} 09:00:00", f"{last} 17:30:00", "0", "8.5", "present", "times"] in rows
    assert rows == list(csv.reader(pyraface("visits", "--from", first, "--to", last, "--absent").out.splitlines()))


def test_long_names_wrap_on_every_screen_and_every_control_has_a_name(serve, recognizer, tab):
    recognizer.rename("Ann", LONG)
    came(recognizer, variant(ANN, 1), camera=LONG)
    came(recognizer, variant(ANN, 2), camera=LONG, kind="unknown", name=None)
    served = serve(cameras=[LONG, "door"], token=TOKEN)
    tab.goto(f"http://127.0.0.1:{served.port}/?token={TOKEN}")

    def check(shown):
        expect(tab.locator(shown).first).to_be_visible()
        assert not tab.evaluate(MISFITS), tab.url
        unnamed = r"- (button|link|textbox|combobox|searchbox|checkbox|img|dialog|progressbar)\b(?! \")"
        assert not re.search(unnamed, tab.locator("body").aria_snapshot()), tab.url

    screens = {"": ".visit", "history": ".visit", "review": ".offer", "attendance": ".edit", "people": ".person"}
    for screen, shown in (*screens.items(), (f"people?{urlencode({'name': LONG})}", ".photo")):
        go(tab, served, screen)
        expect(tab.locator("nav [aria-current=page]")).to_have_attribute("href", f"#/{screen.partition('?')[0]}")
        check(shown)
    press(tab, "Add photos")
    check(".option")
    press(tab, "Cancel", "Wrong?", "That is not me")
    check(".pick")
    press(tab, "Continue")
    check("#toast p")


def test_a_dropped_video_connection_is_shown_and_recovers(serve, tab):
    served = serve(cameras=["door"])
    with filming(served, scene):
        go(tab, served)
        expect(tab.locator(".video")).to_have_attribute("data-state", "live")
        tab.route("**/live/*", lambda route: route.abort())
        for selector in ("#health", ".video"):
            expect(tab.locator(selector)).to_have_text("Not connected")
        tab.unroute("**/live/*")
        expect(tab.locator("#health")).to_have_text("Live")


def test_corrections_reach_a_real_stream_which_then_stops_returns_and_is_paused(recognizer, tab, program, tmp_path):
    program("mediamtx"), program("ffmpeg")
    door, yard = (write_video(f"{n}.mp4", [scene((who, 320, 240))] * 15) for n, who in enumerate((ANN, BEA)))
    (stream, url), port = rtsp_stream(tmp_path, yard, "s3cret"), free_port()
    health, tiles, stage = tab.locator("#health"), tab.locator(".tile .detail"), tab.locator(".stage .video")
    with (
        stream,
        EdgeRun("--source", door, *PORTRAITS, "--source", url, "--loop", "--fps", 10, "--web", port) as running,
    ):
        until(lambda: listens(port))
        tab.goto(f"http://localhost:{port}/")
        expect(tiles).to_have_text(["Ann", "Stranger"])
        press(tab, "Name")
        enter(tab, "Ann")
        press(tab, "Yes, it is Ann")
        expect(tiles).to_have_text(["Ann", "Ann"])
        tab.locator(".visit.recognized", has_text="rtsp").get_by_role("button").first.click()
        press(tab, "That is not me", "Continue")
        expect(tiles).to_have_text(["Ann", "Stranger"])
        stream.kill()
        expect(health).to_have_text("1 of 2 down")
        expect(tiles).to_contain_text(["Ann", "Down since"])
        tiles.last.click()
        expect(stage).to_have_text("Camera down")
        assert stage.locator("canvas").evaluate("c => c.getContext('2d').getImageData(9, 9, 1, 1).data[3]") == 0
        stream.start()
        expect(stage).to_have_attribute("data-state", "live")
        running.process.send_signal(signal.SIGSTOP)
        try:
            expect(health).to_have_text("Not connected")
            expect(stage).to_have_text("Not connected")
        finally:
            running.process.send_signal(signal.SIGCONT)
        expect(health).to_have_text("Live")
        assert "s3cret" not in tab.content()

    assert "--web 8080" in pyraface("serve").err
    Path("page.toml").write_text(f"web = {port}")
    with subprocess.Popen([BIN / "pyraface", "serve", "--config", "page.toml"]) as serving:
        try:  # the same tab, after a restart with no camera
            expect(health).to_have_text("Connected")
            says(tab, "main", "No camera here")
            tab.reload()
            kept = tab.locator(".visit.recognized img").first
            kept.scroll_into_view_if_needed()
            expect(kept).to_have_js_property("naturalWidth", 112)
            assert fetch(port, "/healthz")[0] == 200
        finally:
            serving.terminate()
    assert serving.returncode == 0
