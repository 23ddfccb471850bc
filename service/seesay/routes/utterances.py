"""What was said: pages, search and exports."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from seesay.errors import Refused
from seesay.history.export import OF_UTTERANCES, as_csv, as_json_lines
from seesay.routes.events import Offset, exported
from seesay.routes.parameters import Asked, Limit, Seq, TheService, Viewer
from seesay_client.history import Utterance, UtterancePage

router = APIRouter(tags=["History"])


@router.get("/utterances")
def list_or_search_utterances(
    service: TheService,
    scope: Asked,
    q: Annotated[str, Query(max_length=200, examples=["call an ambulance"])] = "",
    before: Seq = None,
    offset: Offset = 0,
    limit: Limit = 100,
) -> UtterancePage:
    """What was said on cameras, the last to end first. With `q`, where its words were said, in clips too."""
    if not q.strip():
        said = service.store.transcripts.newest(scope, before, limit + 1)
        return UtterancePage(utterances=said[:limit], next_before=said[limit - 1].seq if said[limit:] else None)
    if before is not None:
        raise Refused(422, "A search is paged by `offset`, not `before`.")
    said = service.store.transcripts.search(q, scope, "all", offset, limit + 1)
    return UtterancePage(utterances=said[:limit], next_offset=offset + limit if said[limit:] else None)


@router.get("/utterances.{kind}", response_class=StreamingResponse)
async def export_utterances(service: TheService, scope: Asked, kind: Literal["jsonl", "csv"]) -> StreamingResponse:
    """All that was said on cameras in the period, the first to end first."""
    pages = service.store.transcripts.pages(scope)
    return exported(as_csv(pages, OF_UTTERANCES) if kind == "csv" else as_json_lines(pages), "utterances", kind)


@router.get("/utterances/{id}")
def get_utterance(service: TheService, grant: Viewer, id: str) -> Utterance:
    """By its `event_id`. One that has not ended has no `seq`, and the words so far."""
    utterance = service.store.transcripts.get(id)
    if utterance is None or not grant.covers(utterance.stream):
        raise Refused(404, "There is no such utterance.")
    return utterance
