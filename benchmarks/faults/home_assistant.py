"""Checks discovery and the alert blueprint against a real Home Assistant. A web server plays the phones' push service.

Home Assistant's Python needs `homeassistant`, libturbojpeg, and the requirements in the manifests of `mqtt`,
`mobile_app` and all that they depend on or come after. Nothing is installed at run time.
"""

import argparse
import json
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
from paho.mqtt import publish
from tenacity import RetryError

from benchmarks.rig.loopback import HOST, free_port, isolate, mosquitto, receiver, running
from seesay_models.events import Captioned, Ended, Progress, Started
from seesay_models.picture import WHOLE_PICTURE
from tests.stand_ins import JPEG, Gateway, analysed, eventually, gateway

BLUEPRINT = Path(__file__).parents[2] / "deploy/home-assistant/seesay-alert.yaml"
STREAM, ADDRESS, PHONES = "Café door", "https://seesay.example", ("Google", "Apple")
CAPTION, KEY_FRAME, ALERT = "sensor.cafe_door_caption", "image.cafe_door_key_frame", "event.cafe_door_alert"
REGISTERED = "app_id app_name app_version device_id device_name manufacturer model os_name os_version"
# Whatever its configuration, it would start analytics, its frontend and mDNS.
START = """
from homeassistant import __main__, bootstrap
from homeassistant.helpers import aiohttp_client
bootstrap.DEFAULT_INTEGRATIONS.clear()
bootstrap.CRITICAL_INTEGRATIONS.clear()
aiohttp_client._async_get_or_create_resolver = lambda hass: None
__main__.main()
"""


def check(claim: str, holds: Callable[[], object]) -> None:
    try:
        eventually(holds)
    except RetryError:
        raise AssertionError(claim) from None
    print("ok:", claim)


@contextmanager
def home_assistant(python: Path, folder: Path) -> Iterator[httpx.Client]:
    port, user = free_port(), {"username": "owner", "password": "a-password-for-loopback"}
    settings = dict.fromkeys(("api", "auth", "config", "mobile_app"), "")
    settings |= {"http": {"server_host": HOST, "server_port": port}, "automation": "!include automations.yaml"}
    (folder / "configuration.yaml").write_text("".join(f"{key}: {value}\n" for key, value in settings.items()))
    (folder / "automations.yaml").write_text("[]")
    (folder / "blueprints/automation").mkdir(parents=True)
    shutil.copy(BLUEPRINT, folder / "blueprints/automation")
    subprocess.run(
        [python, "-Im", "homeassistant", "--script", "auth", "-c", folder, "add", *user.values()], check=True
    )
    with (
        running(str(python), "-Ic", START, "--skip-pip", "-c", folder),
        httpx.Client(base_url=f"http://{HOST}:{port}", transport=httpx.HTTPTransport(retries=8), timeout=60) as home,
    ):
        try:
            eventually(lambda: home.get("auth/providers").status_code != 404)
            client = {"client_id": f"http://{HOST}/"}
            asked = client | {"handler": ["homeassistant", None], "redirect_uri": client["client_id"]}
            flow = post(home, "auth/login_flow", asked)["flow_id"]
            code = post(home, f"auth/login_flow/{flow}", client | user)["result"]
            tokens = home.post("auth/token", data=client | {"grant_type": "authorization_code", "code": code}).json()
            home.headers["Authorization"] = f"Bearer {tokens['access_token']}"
            eventually(lambda: '"RUNNING"' in home.get("api/config").text)
            yield home
        finally:
            print(f"Home Assistant's log:\n{(folder / 'home-assistant.log').read_text()}")


def post(home: httpx.Client, path: str, body: dict) -> dict:
    answer = home.post(path, json=body)
    assert answer.is_success, answer.text
    return answer.json()


def rendered(home: httpx.Client, expression: str) -> object:
    return post(home, "api/template", {"template": f"{{{{ ({expression}) | to_json }}}}"})


def event(site: Gateway, number: int, text: str, jpeg: bytes) -> None:
    site.report(
        STREAM,
        Started(number, number, WHOLE_PICTURE, None, jpeg),
        analysed(number, number, text, jpeg),
        Captioned(number, number, text, 0.9, "animal"),
        Ended(number, number, number + 1, WHOLE_PICTURE, text, 0.9, "animal"),
    )


def check_discovery(home: httpx.Client, site: Gateway, port: int) -> None:
    def shows(caption: str, jpeg: bytes) -> bool:
        site.report(STREAM, Progress(1, 0, False))  # or the camera goes offline, and its caption with it
        state = rendered(home, f"states('{CAPTION}')")
        return (state, home.get(f"api/image_proxy/{KEY_FRAME}").content) == (caption, jpeg)

    site.event(STREAM, "A dog is sitting.")
    flows = "api/config/config_entries/flow"
    flow = post(home, flows, {"handler": "mqtt"})["flow_id"]
    plain = {"set_client_cert": False, "set_ca_cert": "off"}
    post(home, f"{flows}/{flow}", {"broker": HOST, "port": port, "other_settings": plain})
    entities = f"device_entities(device_id('{STREAM}') or '') | sort"
    check("the device and its entities appear", lambda: rendered(home, entities) == [ALERT, KEY_FRAME, CAPTION])
    check("they have the last caption and picture", lambda: shows("A dog is sitting.", JPEG))
    event(site, 5, "A dog is leaving.", b"dog")
    check("the caption and the picture update", lambda: shows("A dog is leaving.", b"dog"))


def check_blueprint(home: httpx.Client, site: Gateway, port: int) -> None:
    def notified(cause: Callable[[], object]) -> list[dict]:
        """One for each of PHONES."""
        push.requests.clear()
        cause()
        check("each phone is notified", lambda: len(push.requests) >= len(PHONES))
        time.sleep(3)
        check("only once", lambda: sorted(one.path[1:] for one in push.requests) == sorted(PHONES))
        bodies = {one.path[1:]: json.loads(one.body) for one in push.requests}
        return [bodies[phone] for phone in PHONES]

    def notified_with(**changes: str) -> list[dict]:
        payload = json.dumps(alert | {"event_type": "alert"} | changes)
        return notified(lambda: publish.single(f"seesay/{STREAM}/alert", payload, 1, hostname=HOST, port=port))

    with receiver(lambda _: (201, b"{}", {"Content-Type": "application/json"})) as push:
        for phone in PHONES:
            app = {"app_data": {"push_token": phone, "push_url": f"{push.url}/{phone}"}}
            post(home, "api/mobile_app/registrations", dict.fromkeys(REGISTERED.split(), phone) | app)
            camera, device = (rendered(home, f"device_id('{name}')") for name in (STREAM, phone))
            use = {"path": BLUEPRINT.name, "input": {"camera": camera, "phone": device, "address": f"{ADDRESS}/"}}
            post(home, f"api/config/automation/config/{phone}", {"alias": phone, "use_blueprint": use})
            eventually(lambda phone=phone: rendered(home, f"is_state('automation.{phone.lower()}', 'on')"))
        time.sleep(2)  # it gathers subscriptions before it sends them

        site.api.post("rules", json={"phrase": "a cat"}).raise_for_status()
        android, ios = notified(lambda: event(site, 10, "A cat is sitting.", b"cat"))
        [alert] = site.get("alerts")["alerts"]
        said, link = ("Seesay: a cat", f"{STREAM}: A cat is sitting."), f"{ADDRESS}/#event/{alert['event_id']}"
        check("with the alert's text", lambda: {(one["title"], one["message"]) for one in (android, ios)} == {said})
        check("its picture", lambda: home.get(android["data"]["image"]).content == b"cat")
        check("and its link", lambda: android["data"]["clickAction"] == ios["data"]["url"] == link)
        check("the alert entity has it", lambda: rendered(home, f"state_attr('{ALERT}', 'text')") == alert["text"])

        android, ios = notified_with(event_id="", phrase="1.50", text=r"{{ 1 + 1 }} <b>&\n")
        check("without an event, the link is the address", lambda: ios["data"]["url"] == ADDRESS)
        check("a number stays text", lambda: ios["title"] == "Seesay: 1.50")
        check("so does a template", lambda: ios["message"] == STREAM + r": {{ 1 + 1 }} <b>&\n")
        check("and HTML, for Android", lambda: android["message"] == STREAM + ": {{ 1 + 1 }} &lt;b&gt;&amp;&#92;n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", type=Path, help="the one that has Home Assistant")
    python = parser.parse_args().python.absolute()
    isolate()
    with ExitStack() as parts:
        ours, theirs = (Path(parts.enter_context(tempfile.TemporaryDirectory())) for _ in range(2))
        parts.enter_context(mosquitto(ours, port := free_port()))
        home = parts.enter_context(home_assistant(python, theirs))
        site = parts.enter_context(gateway(ours, mqtt_url=f"mqtt://{HOST}:{port}"))
        print("Home Assistant", home.get("api/config").json()["version"])
        check_discovery(home, site, port)
        check_blueprint(home, site, port)


if __name__ == "__main__":
    main()
