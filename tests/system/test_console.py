"""The console in Chromium, at phone and desk sizes, over HTTPS, with a clip as its camera.

With SCREENSHOTS=FOLDER, each page that is checked is also saved there, in both themes.
"""

import base64
import itertools
import os
import re
import ssl
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from facequorum.client import Client
from tools.testkit.browser import call, chromium, fetch, web_address
from tools.testkit.cameras import film as shoot
from tools.testkit.datasets import SHARED, sface_folder
from tools.testkit.folders import SYSTEM_FILES
from tools.testkit.prints import london_turns
from tools.testkit.processes import Server

HOSTILE = '<img src=x onerror="alert(1)">'
PHONE, DESK = {"width": 360, "height": 740}, {"width": 1280, "height": 800}
HURRY = "{ const wait = setTimeout; setTimeout = (work, ms) => wait(work, ms === 2000 ? 100 : ms) }"
"""A clip needs no time to strike a pose."""
OBEY = """async (photos) => {
    const canvas = Object.assign(document.createElement("canvas"), { width: 480, height: 480 });
    const [front, left, right] = await Promise.all(photos.map(async (src) => {
        const image = Object.assign(new Image(), { src });
        await image.decode();
        return image;
    }));
    let [shown, frames] = [front, 0];
    setInterval(() => canvas.getContext("2d").drawImage(shown, 0, 0, 480, 480 + ++frames / 50), 30);
    navigator.mediaDevices.getUserMedia = async () => canvas.captureStream();
    const wait = setTimeout;
    window.setTimeout = (work, ms) => {
        if (ms !== 2000) return wait(work, ms);
        const advice = window.isStill ? "" : document.querySelector(".advice").textContent;
        shown = advice.includes("left") ? left : advice.includes("right") ? right : front;
        const video = document.querySelector("video");
        const after = (count) => video.requestVideoFrameCallback(count ? () => after(count - 1) : work);
        after(4);
    };
}"""
"""Makes the camera show someone who turns as the page tells them to, unless `isStill`."""
REAL_CLIPS = (SHARED / "data/signers").is_dir()
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def running_server(tmp_path_factory, no_models, needs):
    needs("chromium")
    web = "--web-listen", "0.0.0.0:0", "--web-host", "phone.home.arpa", "--keep-pictures"
    models = sface_folder(liveness=True) if REAL_CLIPS else no_models
    with Server(tmp_path_factory.mktemp("console"), "--models", models, *web) as server:
        yield server


@pytest.fixture(scope="module")
def feed(tmp_path_factory):
    """Chromium reads this file afresh whenever a page turns the camera on."""
    return tmp_path_factory.mktemp("camera") / "camera.mjpeg"


@pytest.fixture(scope="module")
def film(feed, orl):
    """Puts someone before the camera: Intel's clips (CC BY 4.0) where they are at hand, and otherwise ORL's photos."""
    clips = {"enrolling": "D/sister", "returning": "D/night", "stranger": "C/book"}
    photos = {"enrolling": orl["s5"][:1], "returning": orl["s5"][4:5], "stranger": orl["s40"][:1]}

    def film(who):
        if isinstance(who, Path):
            with av.open(who) as clip:
                frames = [next(clip.decode(video=0)).to_image().crop((80, 0, 560, 480))]
        elif who == "nobody":
            frames = [Image.new("RGB", (480, 480), "grey")]
        elif REAL_CLIPS:
            with av.open(SHARED / f"data/signers/{clips[who]}.mkv") as clip:
                first = itertools.islice(clip.decode(video=0), 8)  # before their hands come up
                frames = [frame.to_image().crop((200, 30, 420, 250)) for frame in first]
        else:
            frames = [Image.open(photo).convert("RGB").crop((-24, -14, 116, 126)) for photo in photos[who]]
        with feed.with_suffix(".new").open("wb") as file:
            for frame in frames:
                frame.resize((480, 480)).save(file, "JPEG", quality=92)
        feed.with_suffix(".new").replace(feed)

    film("nobody")
    return film


@pytest.fixture(scope="module")
def browser(running_server, feed, film):
    camera = "--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"
    with chromium(*camera, f"--use-file-for-fake-video-capture={feed}") as browser:
        yield browser


@pytest.fixture(scope="module")
def trusting(running_server):
    context = ssl.create_default_context(cafile=running_server.data / "web-tls/ca.pem")
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    return context


@pytest.fixture
def admin(server, trusting):
    return lambda rpc, **request: call(web_address(server), server.token, rpc, trusting, **request)


@pytest.fixture
def visit(browser, admin):
    """Opens a link in a new profile, by default as the admin. No page may fail, pop up or reach another host."""
    faults, contexts = [], []

    def visit(size, link=None):
        link = link or admin("Console/CreateSignInLink")["link"]
        contexts.append(browser.new_context(viewport=size, has_touch=size == PHONE, ignore_https_errors=True))
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        own = ("data:", "blob:", "/".join(link.split("/")[:3]))
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.on("console", lambda message: "Failed to load resource" in message.text or faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog))
        page.add_init_script(HURRY)
        page.goto(link)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []


def press(place, name):
    place.get_by_role("button", name=name, exact=True).last.click()


def go(page, name):
    expect(page.locator("main h1")).to_be_visible()
    link = page.locator("nav a", has_text=name)
    if not link.is_visible():
        press(page, "More")
    link.click()
    expect(page.locator("main h1")).to_have_text(name)


def look(page, name):
    """Nothing may stick out sideways."""
    if folder := os.environ.get("SCREENSHOTS"):
        for theme in ("dark", "light"):
            page.emulate_media(color_scheme=theme)
            page.screenshot(path=Path(folder, f"{page.viewport_size['width']}-{name}-{theme}.png"))
    wide = "[...document.querySelectorAll('html, nav, dialog, .card')].filter((e) => e.scrollWidth > e.clientWidth + 1)"
    assert page.evaluate(f"{wide}.map((e) => e.className || e.tagName)") == [], name


def check_in(page):
    press(page, "Check in")
    expect(page.locator("form[aria-busy]")).to_have_count(0)
    return page.locator(".verdict h2")


def pair(desk, name, role):
    """Reads the QR code as a phone would."""
    go(desk, "Keys")
    press(desk, "Pair a phone")
    desk.get_by_label("Name").fill(name)
    desk.get_by_label("It may").select_option(role)
    press(desk, "Show the code")
    png = base64.b64decode(desk.get_by_alt_text("Code for pairing").get_attribute("src").partition(",")[2])
    look(desk, "pair")
    press(desk, "Done")
    code = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_GRAYSCALE)
    corners = np.float32([[[0, 0], [1, 0], [1, 1], [0, 1]]]) * (len(code) - 65) + 32
    return cv2.QRCodeDetector().decode(code, corners)[0]


@pytest.mark.parametrize("size", [PHONE, DESK], ids=["phone", "desk"])
def test_enrol_be_recognised_be_unknown_give_feedback_and_forget(size, visit, film, admin, client, enrolled):
    client.forget("s5")
    film("enrolling")
    page = desk = visit(size)
    if size == PHONE:
        link = pair(desk, "Front desk", "ROLE_ENROLLER")
        assert re.fullmatch(r"https://phone\.home\.arpa:\d+/#key=fq_\S+", link)
        page = visit(size, link)
        expect(page.locator("nav a")).to_have_text(["Check in", "Enrol", "This device"])
        assert "fq_" not in page.url
    go(page, "Enrol")
    page.get_by_label("Name").fill(HOSTILE)
    page.get_by_label("They agree").check()
    look(page, "enrol")
    press(page, "Start")
    expect(page.locator(".verdict h2")).to_have_text(f"{HOSTILE} is enrolled")
    assert admin("Gallery/ListPeople", query="<img")["people"][0]["consent"].startswith("Agreed")

    film("returning")
    go(page, "Check in")
    expect(check_in(page)).to_have_text(HOSTILE)
    look(page, "recognised")
    press(page, "Right")
    expect(page.locator(".said")).to_have_text(f"It was {HOSTILE}")
    page.get_by_text("How the committee voted").click()
    page.locator(".result table").scroll_into_view_if_needed()
    look(page, "votes")
    page.get_by_label("Verify a name").check()
    for name, verdict in ((HOSTILE, HOSTILE), ("s6", "Not verified")):
        page.get_by_label("Name to verify").fill(name)
        expect(check_in(page)).to_have_text(verdict)

    film("stranger")
    page.reload()
    expect(check_in(page)).to_have_text("Not recognised")
    press(page, "Wrong")
    page.get_by_label("Their enrolled name").fill("Nobody Here")
    press(page, "Save")
    expect(page.locator("dialog .error")).to_contain_text("Nobody named")
    look(page, "correct")
    press(page, "Nobody enrolled")
    expect(page.locator(".said")).to_have_text("It was nobody enrolled")
    recent = admin("Console/ListDecisions")["decisions"][:4]
    assert [(each["reviewed"], each["trueName"]) for each in recent[::3]] == [(True, ""), (True, HOSTILE)]
    assert all(each["picture"] for each in recent)

    go(desk, "Decisions")
    expect(desk.locator(".decisions li").nth(3)).to_contain_text(f"It was {HOSTILE}")
    look(desk, "decisions")
    for name in ("Cameras", "Experts", "Audit log", "People"):
        go(desk, name)
        look(desk, name)
    desk.get_by_label("Search by name").fill("ONERROR")
    expect(desk.locator(".person bdi")).to_have_text([HOSTILE])
    desk.locator(".person").click()
    look(desk, "person")
    press(desk, "Forget…")
    press(desk, "Forget")
    expect(desk.get_by_text("No name matches")).to_be_visible()
    after = admin("Console/ListDecisions")
    assert "onerror" not in str(after)
    assert not any(each["picture"] for each in after["decisions"])
    film("returning")
    go(page, "Check in") if page is desk else page.reload()
    expect(check_in(page)).to_have_text("Not recognised")

    if size == PHONE:
        film("nobody")
        page.reload()
        press(page, "Check in")
        expect(page.locator(".advice")).to_have_text("Bring your face into the frame")
        go(desk, "Keys")
        look(desk, "keys")
        press(desk, "Revoke…")
        press(desk, "Revoke")
        expect(desk.get_by_text("No keys yet")).to_be_visible()
        page.reload()
        expect(page.get_by_label("Or paste a link or a key")).to_be_visible()


def test_a_folder_a_rename_and_a_dropped_photo_explained(visit, admin, client, orl, tmp_path):
    for person in list(orl)[:6]:
        (tmp_path / "staff" / person).mkdir(parents=True)
        for photo in orl[person][:2]:
            Image.open(photo).save(tmp_path / "staff" / person / f"{photo.stem}.png")
    (tmp_path / "staff/s5/broken.jpg").write_text("no picture")
    (tmp_path / "staff/notes.txt").write_text("left out")
    min((tmp_path / "staff/s5").iterdir()).rename(tmp_path / "staff/s5/1.HIF")
    for name in SYSTEM_FILES:
        (tmp_path / "staff" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "staff" / name).write_bytes(orl["s40"][0].read_bytes())
    page = visit(DESK)
    expect(page.get_by_text("Nobody is enrolled yet")).to_be_visible()
    look(page, "first-run")
    drop(page, tmp_path / "staff")
    expect(page.locator("dialog")).to_contain_text("6 people")
    expect(page.locator("dialog .failures li")).to_have_text(["staff/notes.txt"])
    press(page, "Enrol")
    expect(page.locator("dialog [role=status]")).to_have_text("Added 12 photos. 1 refused.")
    expect(page.locator(".failures li")).to_contain_text("staff/s5/broken.jpg")
    look(page, "added")
    press(page, "Done")

    page.locator(".person", has_text="s5").focus()  # and from here, by keyboard alone
    page.keyboard.press("Enter")
    expect(page.get_by_label("Name", exact=True)).to_be_focused()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type("Subject 5\n")
    expect(page.locator(".person", has_text="Subject 5")).to_be_visible()

    group = Image.new("L", (260, 160), 48)
    for place, photo in enumerate((orl["s5"][4], orl["s40"][0])):
        group.paste(Image.open(photo), (24 + 120 * place, 24))
    group.resize((780, 480), Image.Resampling.BICUBIC).save(tmp_path / "two.png")
    go(page, "Try a photo")
    drop(page, tmp_path / "two.png")
    press(page, "Not recognised")
    expect(page.locator(".trial h3").first).to_contain_text("below the threshold")
    press(page, "Subject 5")
    expect(page.locator(".trial h3").first).to_contain_text("above the threshold")
    assert set(page.locator("tbody th").all_inner_texts()) == {expert.name for expert in client.status().experts}
    look(page, "try")
    page.set_viewport_size(PHONE)
    look(page, "try")
    go(page, "Decisions")
    press(page.locator(".decisions li.yes").first, "Right")
    expect(page.locator(".decisions li.yes").first).to_contain_text("It was Subject 5")
    assert "Subject 5" in [each["trueName"] for each in admin("Console/ListDecisions")["decisions"][:2]]


def test_calibrating_from_a_video_and_undoing_it(visit, client, orl, tmp_path):
    strangers = [photos[0] for photos in orl.values()][:16]

    def four_at_once(time):
        return [(strangers[int(time * 4) * 4 + at], 10 + 158 * at, 40) for at in range(4)]

    page = visit(DESK)
    go(page, "Cameras")
    press(page, "Calibrate a camera")
    page.get_by_label("Camera", exact=True).fill("yard")
    page.get_by_label("A video, or photos").set_input_files(shoot(tmp_path / "yard.mp4", 1, four_at_once, (640, 240)))
    press(page, "Calibrate")
    yard = page.locator(".cameras .card", has_text="yard")
    expect(yard.locator("h3")).to_contain_text("faces of strangers kept")
    (calibration,) = client.status().calibrations
    assert (calibration.camera, calibration.faces >= 10) == ("yard", True)
    look(page, "calibrating")
    press(yard, "Undo…")
    press(page, "Undo")
    expect(yard).to_have_count(0)
    assert not client.status().calibrations


def drop(page, path):
    """As from a file manager."""
    tools = page.context.new_cdp_session(page)
    for step in ("dragEnter", "dragOver", "drop"):
        data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
        tools.send("Input.dispatchDragEvent", {"type": step, "x": 600, "y": 300, "data": data})


def test_a_cameras_feedback_is_shown_and_reset(visit, server, client, enrolled):
    with Client(server.address, client.add_key(HOSTILE)) as device:
        for caller in (client, device, device):
            caller.feedback(caller.identify(enrolled["s5"][0], camera="lobby")[0].decision_id, stranger=True)
    page = visit(PHONE)
    go(page, "Cameras")
    lobby = page.locator(".cameras .card", has_text="lobby")
    expect(lobby.locator(".answers tbody tr")).to_have_text(["Admins1+0.05None", f"Key {HOSTILE}2+0.15None"])
    lobby.locator(".answers").scroll_into_view_if_needed()
    look(page, "feedback")
    press(lobby, "Reset feedback…")
    press(page, "Reset")
    expect(lobby.locator(".answers")).to_have_count(0)
    assert "lobby" not in [each.camera for each in client.status().feedback]
    client.revoke_key(HOSTILE)


def test_a_link_works_once_and_the_app_can_be_installed(visit, server, admin, trusting):
    link = server.run("console").stdout.strip()
    first = visit(PHONE, link)
    expect(first.locator("main h1")).to_have_text("People")
    assert "code" not in first.url
    second = visit(PHONE, link)
    expect(second.get_by_role("alert")).to_contain_text("has been used")
    look(second, "sign-in")
    second.get_by_label("Or paste a link or a key").fill(server.token)
    press(second, "Sign in")
    expect(second.locator("main h1")).to_have_text("People")
    session = second.evaluate("localStorage['facequorum.token']")
    assert session != server.token
    press(second, "More")
    look(second, "menu")
    press(second, "Sign out")
    expect(second.get_by_label("Or paste a link or a key")).to_be_visible()
    assert call(web_address(server), session, "Status/GetStatus", trusting) == {"refused": "UNAUTHENTICATED"}

    manifest = first.context.new_cdp_session(first).send("Page.getAppManifest")
    assert manifest["errors"] == []
    icons = [icon["url"] for icon in manifest["manifest"]["icons"]]
    assert [fetch(icon, tls=trusting)[0] for icon in icons] == [200, 200]
    first.goto(web_address(server) + "/trust.html")
    look(first, "trust")
    offered = fetch(first.get_by_text("Download the certificate").evaluate("(link) => link.href"), tls=trusting)[2]
    assert offered == (server.data / "web-tls/ca.pem").read_bytes()


def test_someone_else_is_refused_at_the_phone_and_in_a_folder(visit, film, client, orl, tmp_path):
    if not REAL_CLIPS:
        pytest.skip("needs SFace")
    (folder := tmp_path / HOSTILE).mkdir()
    for number, photo in enumerate([orl["s1"][0], *orl["s5"][:2]]):
        Image.open(photo).save(folder / f"{number}.png")
    desk = visit(DESK)
    expect(desk.get_by_text("Nobody is enrolled yet")).to_be_visible()
    drop(desk, folder)
    press(desk, "Enrol")
    expect(desk.locator("dialog [role=status]")).to_have_text("Added 2 photos. 1 refused.")
    expect(desk.locator(".failures li")).to_contain_text("0.pngThis is not the person")

    film("stranger")
    phone = visit(PHONE, f"{desk.url.partition('#')[0]}#key={client.add_key('Kiosk', 'enroller')}")
    go(phone, "Enrol")
    phone.get_by_label("Name").fill(HOSTILE)
    phone.get_by_label("They agree").check()
    press(phone, "Start")
    press(phone, "Add photos")
    expect(phone.locator("main p.error")).to_contain_text("Only they should be at the camera")
    look(phone, "someone-else")
    client.revoke_key("Kiosk")

    press(desk, "Enrol anyway")
    expect(desk.locator("dialog [role=status]")).to_have_text("Added 3 photos.")
    press(desk, "Done")
    expect(desk.locator(".findings")).to_contain_text(f"Photo 3 of {HOSTILE} may show someone else")
    look(desk, "findings")


def test_a_print_is_refused_at_the_phone_and_a_key_that_requires_liveness_asks_for_turns(visit, film, client, shared):
    client.enroll("Ana", shared / "data/prints/0001/still.jpg")
    film(shared / "data/prints/0001/print_00_03_03_0.mp4")
    desk = visit(PHONE)
    phone = visit(PHONE, f"{desk.url.partition('#')[0]}#key={client.add_key('Kiosk', 'enroller')}")
    expect(check_in(phone)).to_have_text("Looks like a photo")
    look(phone, "spoof")

    def enrol():
        go(phone, "Enrol")
        phone.get_by_label("Name").fill("Eve")
        phone.get_by_label("They agree").check()
        press(phone, "Start")

    enrol()
    expect(phone.locator("main p.error")).to_contain_text("seems to be a picture of a face")

    go(desk, "Keys")
    desk.get_by_label("Liveness of Kiosk").select_option("LIVENESS_MODE_REQUIRE")
    expect(desk.get_by_text("Kiosk is changed.")).to_be_visible()
    look(desk, "key-modes")
    phone.goto(phone.url.partition("#")[0])
    photos = (base64.b64encode(photo.read_bytes()).decode() for photo in london_turns(shared / "data/london/001"))
    phone.evaluate(OBEY, [f"data:image/jpeg;base64,{photo}" for photo in photos])
    enrol()
    expect(phone.locator(".verdict h2")).to_have_text("Eve is enrolled")
    go(phone, "Check in")
    expect(check_in(phone)).to_have_text("Eve")
    expect(phone.locator(".liveness")).to_have_text("Liveness: live")
    look(phone, "turned")
    phone.evaluate("window.isStill = true")
    expect(check_in(phone)).to_have_count(0)
    expect(phone.locator(".toast")).to_contain_text("its photo does not show that")
    client.revoke_key("Kiosk")
