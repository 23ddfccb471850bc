import base64
import os
import re
import shutil

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.running import TOKEN, running_service
from seesay_models.samples import sample_video

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FAKE_WEBCAM = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
SENTENCE = re.compile(r"[A-Z].+\.")

pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="Chromium is not installed")


def test_the_demo_page_signs_in_once_and_captions_the_demo_and_a_webcam(tmp_path):
    expect.set_options(timeout=60_000)
    with running_service(tmp_path, "demo", SEESAY_TOKEN="") as service, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FAKE_WEBCAM)
        page, errors = browser.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(service.sign_in_link)
        expect(page.locator("#picture")).to_have_js_property("naturalWidth", 640)
        expect(page.locator("#captions")).to_contain_text(SENTENCE)
        expect(page.locator("#events li").first).to_contain_text(SENTENCE)

        page.get_by_text("Use my webcam").click()
        expect(page.get_by_role("button", name="webcam", exact=True, pressed=True)).to_be_visible()
        expect(page.locator("#captions")).to_contain_text(SENTENCE)
        page.get_by_text("Stop my webcam").click()
        expect(page.get_by_role("button", name="Use my webcam")).to_be_visible()
        token = (tmp_path / "data/admin-token").read_text().strip()
        history = httpx.get(f"{service.url}/v1/events?stream=webcam", headers={"Authorization": f"Bearer {token}"})
        assert history.json()["events"]

        stranger = browser.new_page()
        stranger.goto(service.sign_in_link)
        expect(stranger.get_by_role("alert")).to_contain_text("has been used")
        stranger.get_by_label("admin token").fill(token)
        stranger.get_by_role("button", name="Sign in").click()
        expect(stranger.locator("#picture")).to_be_visible()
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

        video, last = page.locator("video"), page.locator("#timeline button").last
        expect(video).to_have_js_property("videoWidth", 640)
        last.click()
        expect(last).to_have_attribute("aria-current", "true")
        cues = "video => [...video.textTracks[0].activeCues].map((cue) => cue.text)"
        assert video.evaluate(cues) == [last.get_attribute("title")]

        page.on("dialog", lambda dialog: dialog.accept())
        page.get_by_role("listitem").filter(has_text=name).get_by_role("button", name="Delete").click()
        expect(page.get_by_text(name)).to_have_count(0)
        expect(page.locator("#player")).to_be_hidden()
        assert errors == []
