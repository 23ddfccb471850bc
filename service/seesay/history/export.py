"""Events as JSON Lines or CSV, a page at a time."""

import io
import json
from collections.abc import Iterable, Iterator, Sequence

from defusedcsv import csv

from seesay.store.vectors import Origin
from seesay_client.history import ClipEvent, PastEvent
from seesay_client.messages import WithFacts

Pages = Iterable[Sequence[PastEvent | ClipEvent]]

OF_CAMERAS = ("stream", "start_time", "end_time", "text", "confidence", "worded_by", "original_text", "event_id")
OF_CLIPS = ("source", "start_s", "end_s", "text", "clip_id", "event_id")
COLUMNS = {
    "cameras": (*OF_CAMERAS, "examined"),
    "clips": OF_CLIPS,
    "all": (*dict.fromkeys(OF_CAMERAS + OF_CLIPS), "examined"),
}
# Without it, Excel reads the file in the machine's own code page.
BYTE_ORDER_MARK = "\ufeff"


def as_json_lines(pages: Pages) -> Iterator[str]:
    for page in pages:
        yield "".join(f"{event.model_dump_json(exclude={'score'})}\n" for event in page)


def as_csv(pages: Pages, origin: Origin) -> Iterator[str]:
    columns = (*COLUMNS[origin], *WithFacts.model_fields)
    yield f"{BYTE_ORDER_MARK}{','.join(columns)}\r\n"
    for page in pages:
        text = io.StringIO()
        csv.DictWriter(text, columns).writerows(_row(event, columns) for event in page)
        yield text.getvalue()


def _row(event: PastEvent | ClipEvent, columns: Sequence[str]) -> dict[str, object]:
    facts = {name: json.dumps(fact, ensure_ascii=False) for name, fact in event.facts().items()}
    return event.model_dump(mode="json", include={*columns}) | facts
