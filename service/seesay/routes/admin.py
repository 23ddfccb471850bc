"""Tokens, webhooks, and how the service stands."""

from datetime import datetime
from importlib.metadata import version
from typing import Annotated, Self, get_args

from fastapi import APIRouter, Depends
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints, model_validator

from seesay.errors import Refused
from seesay.fields import Name, Typed, WebAddress
from seesay.routes.access.grants import LIMITED_ROLES, Grant, Role
from seesay.routes.parameters import ADMIN_ONLY, TheService, allowed
from seesay.store.outbox import NewsType
from seesay.store.tables import Token, Webhook
from seesay_client.address import parse_address
from seesay_client.messages import RewriterState

router = APIRouter()
tokens = APIRouter(prefix="/tokens", tags=["Access"], dependencies=ADMIN_ONLY)
webhooks = APIRouter(prefix="/webhooks", tags=["Alerts"], dependencies=ADMIN_ONLY)


class TokenSettings(Typed):
    model_config = ConfigDict(json_schema_extra={"examples": [{"name": "lobby", "role": "view", "streams": ["door"]}]})

    name: Name
    role: Role
    streams: list[Name] = Field([], max_length=1000)

    @model_validator(mode="after")
    def names_streams_if_limited(self) -> Self:
        if bool(self.streams) != (self.role in LIMITED_ROLES):
            raise ValueError("A play, push or view token names its streams, and no other does.")
        return self


class Caller(BaseModel):
    name: str | None
    role: Role
    streams: list[str]


class TokenInfo(Caller):
    created_time: datetime


class NewToken(TokenInfo):
    token: str = Field(description="Shown only now.")


class TokenList(BaseModel):
    tokens: list[TokenInfo]


def _is_the_users(name: str) -> str:
    if name.lower().startswith(("webhook-", "content-")) or name.lower() in ("host", "transfer-encoding", "connection"):
        raise ValueError("Seesay sets this header itself.")
    return name


HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$"), AfterValidator(_is_the_users)]
HeaderValue = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[ -~]{1,4000}$")]


class WebhookSettings(Typed):
    url: WebAddress = Field(examples=["https://example.com/seesay"])
    types: list[NewsType] = Field(list(get_args(NewsType)), min_length=1, max_length=2)
    name: Name | None = None
    headers: dict[HeaderName, HeaderValue] = Field({}, max_length=20, description="Their values are never shown again.")


class WebhookInfo(BaseModel):
    id: str
    name: str | None
    address: str
    header_names: list[str]
    types: list[NewsType]
    waiting: int = 0
    problem: str | None = None


class NewWebhook(WebhookInfo):
    secret: str = Field(description="Shown only now.")


class WebhookList(BaseModel):
    webhooks: list[WebhookInfo]


class ServiceInfo(BaseModel):
    version: str
    retention: str
    events: int
    history_bytes: int
    video_bytes: int
    mqtt: str | None
    mqtt_problem: str | None
    rewriter: RewriterState | None
    rewriter_problem: str | None


@router.get("/whoami", tags=["Access"])
async def whoami(grant: Annotated[Grant, Depends(allowed("clips", "push", "view"))]) -> Caller:
    return Caller.model_validate(vars(grant))


@router.get("/service", tags=["Operations"], dependencies=ADMIN_ONLY)
def service_info(service: TheService) -> ServiceInfo:
    (events, size_bytes), mqtt = service.store.history.size(), service.mqtt
    return ServiceInfo(
        version=version("seesay"),
        retention=str(service.retention),
        events=events,
        history_bytes=size_bytes,
        video_bytes=service.videos.total_bytes,
        mqtt=mqtt.address.public if mqtt else None,
        mqtt_problem=mqtt.problem if mqtt else None,
        rewriter=service.rewriter.state if service.rewriter else None,
        rewriter_problem=service.rewriter.server.problem if service.rewriter else None,
    )


@tokens.get("")
def list_tokens(service: TheService) -> TokenList:
    return TokenList(tokens=[TokenInfo(**vars(row)) for row in service.store.all(Token)])


@tokens.post("", status_code=201)
async def issue_token(service: TheService, settings: TokenSettings) -> NewToken:
    row, secret = await service.access.issue(settings.name, settings.role, settings.streams)
    return NewToken(**vars(row), token=secret)


@tokens.delete("/{name}", status_code=204)
async def revoke_token(service: TheService, name: Name) -> None:
    """Its open sockets and signed-in browsers lose their access too."""
    await service.access.revoke(name)


def _shown(webhook: Webhook) -> dict:
    public = {name: getattr(webhook, name) for name in ("id", "name", "types")}
    return public | {"address": parse_address(webhook.url).public, "header_names": list(webhook.headers)}


@webhooks.get("")
def list_webhooks(service: TheService) -> WebhookList:
    waiting, problems = service.store.outbox.waiting(), service.webhooks.problems
    return WebhookList(
        webhooks=[
            WebhookInfo(**_shown(one), waiting=waiting.get(one.id, 0), problem=problems.get(one.id))
            for one in list(service.webhooks.all.values())
        ]
    )


@webhooks.post("", status_code=201)
async def add_webhook(service: TheService, settings: WebhookSettings) -> NewWebhook:
    webhook = await service.webhooks.add(
        settings.url.get_secret_value(), settings.types, settings.name, settings.headers
    )
    return NewWebhook(**_shown(webhook), secret=webhook.secret)


@webhooks.delete("/{id}", status_code=204)
async def delete_webhook(service: TheService, id: str) -> None:
    if id not in service.webhooks.all:
        raise Refused(404, "There is no such webhook.")
    await service.webhooks.delete(id)


router.include_router(tokens)
router.include_router(webhooks)
