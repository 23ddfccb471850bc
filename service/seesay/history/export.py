"""Events as JSON Lines or CSV, a page at a time."""

import io
from collections.abc import Iterable, Iterator

from defusedcsv import csv

from seesay_client.history import PastEvent

COLUMNS = ("stream", "start_time", "end_time", "text", "confidence", "worded_by", "original_text", "event_id")
# Without it, Excel reads the file in the machine's own code page.
BYTE_ORDER_MARK = "\ufeff"


def as_json_lines(pages: Iterable[list[PastEvent]]) -> Iterator[str]:
    for page in pages:
        yield "".join(f"{event.model_dump_json(exclude={'score'})}\n" for event in page)


def as_csv(pages: Iterable[list[PastEvent]]) -> Iterator[str]:
    yield f"{BYTE_ORDER_MARK}{','.join(COLUMNS)}\r\n"
    for page in pages:
        text = io.StringIO()
        csv.DictWriter(text, COLUMNS).writerows(event.model_dump(mode="json", include={*COLUMNS}) for event in page)
        yield text.getvalue()
