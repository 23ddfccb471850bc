"""The query parameters of paged lists."""

from typing import Annotated

from fastapi import Query

MAX_SEQ = 2**63 - 1

Seq = Annotated[int | None, Query(ge=0, le=MAX_SEQ)]
Limit = Annotated[int, Query(ge=1, le=1000)]
