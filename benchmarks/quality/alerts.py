"""Plays clips one at a time, in real time, to a real service with four rules at its one threshold."""

import json
import tempfile
from pathlib import Path

from benchmarks.rig.footage import frames_of, machine, parser_with_data
from benchmarks.rig.running import running_service
from benchmarks.speed.live import play
from seesay_client import Alert


def _labelled(word: str):
    return lambda item: any(event["text"].startswith(word) for event in item["events"])


# Each with the clips that show it. The last three were chosen before any score was seen.
PHRASES = {
    "a person lying down": _labelled("Falling"),
    "a person sitting": _labelled("Sitting"),
    "a car driving": lambda item: item["id"] == "car-detection",
    "a hand picking up a bottle": lambda item: item["id"] == "bottle-detection",
}


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--sets", nargs="+", default=["falls", "fixed-camera"])
    arguments = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as folder, running_service(Path(folder)) as service:
        for phrase in PHRASES:
            service.api().post("rules", json={"phrase": phrase, "cooldown_s": 0}).raise_for_status()
        runs = []
        for name in arguments.sets:
            for item in json.loads((arguments.data / name / "manifest.json").read_text())["items"]:
                alerts = play(service, item["id"], frames_of(str(arguments.data / name / item["video"]))).of(Alert)
                runs.append((name, item, alerts))
                fall_s = next((event["start_s"] for event in item["events"] if event.get("fall")), None)
                said = (f"{alert.phrase} at {at_s:.1f} s ({alert.score})" for at_s, alert in alerts)
                print(f"  {item['id']}{f', falls from {fall_s} s' if fall_s else ''}: {'; '.join(said)}", flush=True)
        print("| Phrase | Its clips with an alert | Alerts on the others | Found by a trial |")
        for phrase, shows in PHRASES.items():
            counts = [
                (name, shows(item), sum(one.phrase == phrase for _, one in alerts)) for name, item, alerts in runs
            ]
            found = [count > 0 for _, is_shown, count in counts if is_shown]
            false = (
                f"{sum(n for of, is_shown, n in counts if of == name and not is_shown)} on {name}"
                for name in arguments.sets
            )
            trial = service.api().post("rules/try", json={"phrase": phrase, "cooldown_s": 0}).json()
            live = {alert.event_id for *_, alerts in runs for _, alert in alerts if alert.phrase == phrase}
            agreed = len(live & {event["event_id"] for event in trial["events"]})
            tried = f"{agreed} of {len(live)}, and {trial['fired'] - agreed} more"
            print(f"| {phrase} | {sum(found)} of {len(found)} | {', '.join(false)} | {tried} |")


if __name__ == "__main__":
    main()
