"""The dashboard against the whole service, with its models."""

import base64
import re

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.rig.loopback import camera, mediamtx, program
from benchmarks.rig.running import TOKEN, running_service
from seesay_models.runtime.samples import sample_video
from tests.stand_ins import eventually

CHROMIUM = program("chromium")
FAKE_WEBCAM = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
SENTENCE = re.compile(r"[A-Z].+\.")

pytestmark = pytest.mark.needs("chromium")


def test_the_demo_page_signs_in_once_and_captions_the_demo_and_a_webcam(tmp_path):
    expect.set_options(timeout=60_000)
    with running_service(tmp_path, "demo", SEESAY_TOKEN="") as service, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FAKE_WEBCAM)
        page, errors = browser.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(service.sign_in_link)
        demo = page.get_by_role("article", name="demo")
        expect(demo.locator("img")).to_have_js_property("naturalWidth", 640)
        expect(demo.locator(".captions")).to_contain_text(SENTENCE)
        expect(page.locator("#latest li").first).to_contain_text(SENTENCE)

        page.get_by_text("Use my webcam").click()
        expect(page.get_by_role("article", name="webcam").locator(".captions")).to_contain_text(SENTENCE)
        page.get_by_text("Stop my webcam").click()
        expect(page.get_by_role("button", name="Use my webcam")).to_be_visible()
        token = (tmp_path / "data/admin-token").read_text().strip()
        api = httpx.Client(base_url=service.url, headers={"Authorization": f"Bearer {token}"})
        eventually(lambda: api.get("/v1/events?stream=webcam").json()["events"])

        stranger = browser.new_page()
        stranger.goto(service.sign_in_link)
        expect(stranger.get_by_role("alert")).to_contain_text("has been used")
        stranger.get_by_label("admin token").fill(token)
        stranger.get_by_role("button", name="Sign in").click()
        expect(stranger.get_by_role("article", name="demo")).to_be_visible()
        assert errors == []
    assert "Traceback" not in service.log.read_text()


def test_a_dropped_clip_plays_with_captions_and_a_timeline(service):
    expect.set_options(timeout=120_000)
    name = "<img src=x onerror=alert(1)>.mp4"
    with sync_playwright() as playwright:
        page, errors = playwright.chromium.launch(executable_path=CHROMIUM).new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(service.url)
        page.get_by_label("admin token").fill(TOKEN)
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_role("button", name="Clips")).to_be_visible()
        dropped = page.evaluate_handle(
            """([name, content]) => {
                const dropped = new DataTransfer();
                dropped.items.add(new File([Uint8Array.from(atob(content), (letter) => letter.charCodeAt(0))], name));
                return dropped;
            }""",
            [name, base64.b64encode(sample_video("bikes.mp4").read_bytes()).decode()],
        )
        page.dispatch_event("body", "drop", {"dataTransfer": dropped})
        expect(page.get_by_role("progressbar", name=f"Captioning {name}")).to_be_visible()
        expect(page.locator("#summary")).to_contain_text(SENTENCE)

        video, last = page.locator("#player video"), page.locator("#timeline button").last
        expect(video).to_have_js_property("videoWidth", 640)
        last.click()
        expect(last).to_have_attribute("aria-current", "true")
        cues = "video => [...video.textTracks[0].activeCues].map((cue) => cue.text)"
        (cue,) = video.evaluate(cues)
        assert " ".join(cue.split()) in " ".join(page.locator("#clip-events").inner_text().split())

        page.on("dialog", lambda dialog: dialog.accept())
        page.get_by_role("listitem").filter(has_text=name).get_by_role("button", name="Delete").click()
        expect(page.get_by_text(name)).to_have_count(0)
        expect(page.locator("#player")).to_be_hidden()
        assert errors == []


@pytest.mark.needs("mediamtx", "ffmpeg")
def test_an_operator_adds_a_camera_is_alerted_searches_and_corrects_on_a_phone(service, tmp_path):
    expect.set_options(timeout=60_000)
    markup = "<img src=x onerror=alert(1)> is here."
    with mediamtx(tmp_path) as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page, errors, hosts = browser.new_page(viewport={"width": 375, "height": 700}), [], set()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: hosts.update(re.findall(r"https?://[^/]+", request.url)[:1]))
        page.on("dialog", lambda dialog: dialog.accept())

        def press(name):
            page.get_by_role("button", name=name, exact=True).press("Enter")

        def go_to(view):
            press(view)
            assert page.evaluate("document.documentElement.scrollWidth") <= 375

        page.goto(service.url)
        page.get_by_label("admin token").fill(TOKEN)
        press("Sign in")
        expect(page.locator("#live")).to_be_visible()
        go_to("Alerts")
        press("Add a rule")
        page.get_by_label("Tell me when").fill("a person")
        page.get_by_role("dialog").get_by_label("not listed").fill("Front door")
        press("Save rule")
        expect(page.locator("#rules li")).to_contain_text("Front door")

        go_to("Live")
        press("Add a camera")
        dialog, tile = page.get_by_role("dialog"), page.get_by_role("article", name="Front door")
        dialog.get_by_label("Name", exact=True).fill("Front door")
        dialog.get_by_label("Address").fill("srt://127.0.0.1:1")
        press("Save camera")
        expect(dialog.get_by_role("alert")).to_contain_text("MediaMTX")
        dialog.get_by_label("Address").fill(server.url("rtsp", "door"))
        press("Save camera")
        expect(tile).to_contain_text("404")
        with camera(sample_video("carphone_pristine.mp4"), server.url("rtsp", "door")):
            expect(page.get_by_role("log")).to_contain_text("a person · Front door")
            expect(tile.locator("img")).to_be_visible()
            press("Zones Front door")
            for key in ("Enter", "ArrowLeft", "Enter", "ArrowUp", "Enter"):
                page.locator("canvas").press(key)
            dialog.get_by_label("Name of the new zone").fill("<b>hedge")
            press("Ignore this zone")
            press("Save zones")
            expect(dialog).to_be_hidden()
        zones = service.api().get("streams/Front door").json()["zones"]
        assert zones == [{"mode": "ignore", "points": [[0.5, 0.5], [0.45, 0.5], [0.45, 0.45]], "name": "<b>hedge"}]
        press("Remove Front door")
        expect(tile).to_have_count(0)

        go_to("History")
        page.get_by_role("combobox", name="Camera").select_option("Front door")
        page.get_by_role("searchbox").fill("a man in a car")
        press("Search")
        expect(page.locator("#found")).to_contain_text("Best matches")
        expect(page.locator("#past img").first).not_to_have_js_property("naturalWidth", 0)
        page.locator("#past button").first.press("Enter")
        dialog.get_by_label("Caption").fill(markup)
        press("Correct and remember")
        expect(dialog).to_be_hidden()
        expect(page.locator("#past li").first).to_contain_text(markup)
        page.wait_for_url("**/#history?*")
        page.get_by_role("searchbox").clear()
        press("Digest")
        expect(page.locator("#digest")).to_contain_text(markup)

        go_to("Settings")
        expect(page.locator("#standing")).to_contain_text("removed after 30 days")
        page.locator("#memory li").filter(has_text=markup).get_by_role("button").press("Enter")
        expect(page.locator("#memory")).not_to_contain_text(markup)
        page.goto(f"{service.url}/docs")
        expect(page.get_by_text("/v1/rules/try").first).to_be_visible()
        assert (errors, hosts) == ([], {service.url})
