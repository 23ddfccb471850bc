"""Events and utterances as JSON Lines or CSV, a page at a time."""

import io
import json
from collections.abc import Iterable, Iterator, Sequence

from defusedcsv import csv

from seesay_client.history import ClipEvent, PastEvent, Utterance
from seesay_client.messages import WithFacts

Exported = PastEvent | ClipEvent | Utterance
Pages = Iterable[Sequence[Exported]]

OF_CAMERAS = ("stream", "start_time", "end_time", "text", "confidence", "worded_by", "original_text", "event_id")
OF_CLIPS = ("source", "start_s", "end_s", "text", "clip_id", "event_id")
COLUMNS = {
    "cameras": (*OF_CAMERAS, "examined", *WithFacts.model_fields),
    "clips": (*OF_CLIPS, *WithFacts.model_fields),
    "all": (*dict.fromkeys(OF_CAMERAS + OF_CLIPS), "examined", *WithFacts.model_fields),
}
OF_UTTERANCES = ("stream", "start_time", "end_time", "text", "language", "event_id")
# Without it, Excel reads the file in the machine's own code page.
BYTE_ORDER_MARK = "\ufeff"


def as_json_lines(pages: Pages) -> Iterator[str]:
    for page in pages:
        yield "".join(f"{event.model_dump_json(exclude={'score', 'found_s'})}\n" for event in page)


def as_csv(pages: Pages, columns: Sequence[str]) -> Iterator[str]:
    yield f"{BYTE_ORDER_MARK}{','.join(columns)}\r\n"
    for page in pages:
        text = io.StringIO()
        csv.DictWriter(text, columns).writerows(_row(event, columns) for event in page)
        yield text.getvalue()


def _row(event: Exported, columns: Sequence[str]) -> dict[str, object]:
    fields = event.model_dump(mode="json", include={*columns})
    return fields | {
        name: json.dumps(fields[name], ensure_ascii=False) for name in WithFacts.model_fields if name in fields
    }
