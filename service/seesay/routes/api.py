"""The web application: its routes, its pages and its limits."""

import asyncio
import re
from functools import partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from fastapi import Body, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse, JSONResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST
from sqlalchemy.exc import DatabaseError, OperationalError
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from seesay.errors import explain
from seesay.routes import (
    admin,
    alerts,
    captions,
    events,
    hls,
    memory,
    notifiers,
    replay,
    streams,
    subtitles,
    utterances,
)
from seesay.routes.clips import clip_routes
from seesay.routes.parameters import Viewer
from seesay.routes.parts import Parts

WEB_FOLDER = Path(__file__).parents[1] / "web"
SWAGGER_FOLDER = "static-offline-docs"
AUDIENCE_POLICY = "default-src 'self'; img-src 'self' blob: data:; media-src 'self' blob:"
PAGE_POLICY = f"{AUDIENCE_POLICY}; frame-ancestors 'none'"
MAX_BODY_BYTES = 2**20
DESCRIPTION = (
    "Live captions for video. Everything under `/v1` needs a token. The two WebSockets are not listed here:"
    " `/v1/streams/{name}/frames` takes frames, and `/v1/captions` sends the same messages as its SSE form."
)


def create_app(service: Parts) -> FastAPI:
    """Every address that it gives is relative, so a proxy may serve it under any path."""
    app = FastAPIOffline(
        title="Seesay",
        version=version("seesay"),
        description=DESCRIPTION,
        servers=[{"url": "."}],
        docs_url=None,
        redoc_url=None,
        static_url=f"/{SWAGGER_FOLDER}",
        redirect_slashes=False,
    )
    app.state.service = service
    app.add_middleware(_small_bodies)
    origins = service.settings.allowed_origins
    app.add_middleware(CORSMiddleware, allow_origins=origins, allow_methods=["*"], allow_headers=["*"])

    @app.exception_handler(RequestValidationError)
    async def without_the_input(_: Request, error: RequestValidationError) -> Response:
        return JSONResponse({"detail": re.sub(r"(^|; )(body|query|path)\.", r"\1", explain(error))}, 422)

    @app.exception_handler(OperationalError)
    async def with_the_cause(_: Request, error: OperationalError) -> Response:
        return JSONResponse({"detail": f"The data folder cannot be used: {error.orig}."}, 507)

    @app.exception_handler(DatabaseError)
    async def with_the_damage(_: Request, error: DatabaseError) -> Response:
        if type(error) is not DatabaseError:  # its subclasses are faults of a statement, not of the file
            raise error
        advice = "Stop Seesay, and restore a backup that `seesay backup` made."
        return JSONResponse({"detail": f"The database is damaged: {error.orig}. {advice}"}, 500)

    @app.get("/healthz", tags=["Operations"])
    async def healthz() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/readyz", tags=["Operations"])
    async def readyz() -> dict[str, str]:
        if problem := service.workers.problem or service.feed.problem:
            raise HTTPException(503, problem)
        return {"status": "ready"}

    @app.get("/metrics", tags=["Operations"], response_class=Response)
    def metrics(grant: Viewer) -> Response:
        return Response(service.metrics.text(grant.within(())), media_type=CONTENT_TYPE_LATEST)

    @app.post("/sign-in", status_code=204, tags=["Access"])
    async def sign_in(secret: Annotated[str, Body(embed=True)], request: Request, response: Response) -> None:
        await service.access.sign_in(secret, request, response)

    @app.post("/sign-out", status_code=204, tags=["Access"])
    async def sign_out(request: Request, response: Response) -> None:
        await service.access.sign_out(request, response)

    for routes in (streams, hls, subtitles, captions, events, utterances, replay, memory, alerts, notifiers, admin):
        app.include_router(routes.router, prefix="/v1")
    app.include_router(clip_routes(service.clips, service.settings.blocked_words), prefix="/v1")

    @app.post("/v1/mcp", include_in_schema=False)
    async def mcp(grant: Viewer) -> Response:
        assistant = await asyncio.to_thread(import_module, "seesay.routes.assistant")  # its library is slow to import
        return _Delegated(partial(assistant.answer, service, grant))

    _add_pages(app)
    return app


class _Delegated(Response):
    def __init__(self, app: ASGIApp) -> None:
        super().__init__()
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)


def _add_pages(app: FastAPI) -> None:
    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(WEB_FOLDER / "index.html", headers={"Content-Security-Policy": PAGE_POLICY})

    @app.get("/overlay", include_in_schema=False)
    async def overlay() -> FileResponse:
        return FileResponse(WEB_FOLDER / "overlay.html", headers={"Content-Security-Policy": AUDIENCE_POLICY})

    @app.get("/player", include_in_schema=False)
    async def player() -> FileResponse:
        return FileResponse(WEB_FOLDER / "audience.html", headers={"Content-Security-Policy": AUDIENCE_POLICY})

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        return get_swagger_ui_html(
            openapi_url="openapi.json",
            title="Seesay's API",
            swagger_js_url=f"{SWAGGER_FOLDER}/swagger-ui-bundle.js",
            swagger_css_url=f"{SWAGGER_FOLDER}/swagger-ui.css",
            swagger_favicon_url="data:,",
        )

    app.mount("/web", StaticFiles(directory=WEB_FOLDER, follow_symlink=True))

    @app.api_route("/{path:path}/", methods=["GET", "POST", "PUT", "PATCH", "DELETE"], include_in_schema=False)
    async def without_the_slash(path: str, request: Request) -> Response:
        return RedirectResponse(f"../{quote(path.rpartition('/')[2])}?{request.url.query}".removesuffix("?"))


def _small_bodies(app: ASGIApp) -> ASGIApp:
    """FastAPI reads a body whole before it checks the token. Uploads have limits of their own."""
    limited = RequestBodyLimitMiddleware(app, MAX_BODY_BYTES)

    async def choose(scope: Scope, receive: Receive, send: Send) -> None:
        await (app if scope.get("path") == "/v1/clips" else limited)(scope, receive, send)

    return choose
