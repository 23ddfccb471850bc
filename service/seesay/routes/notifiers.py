"""Where rules' notifications go."""

from typing import Annotated

from fastapi import APIRouter, Depends
from pydantic import BaseModel, Field, SecretStr

from seesay.errors import Refused
from seesay.fields import Name, Typed
from seesay.routes.parameters import ADMIN_ONLY, TheService
from seesay.store.tables import Notifier

router = APIRouter(prefix="/notifiers", tags=["Alerts"], dependencies=ADMIN_ONLY)


class NotifierSettings(Typed):
    name: Name
    url: SecretStr = Field(max_length=4000, description="An Apprise address. It is never shown again.")


class Tested(BaseModel):
    problem: str | None = None


class NotifierInfo(Tested):
    id: str
    name: str
    service: str
    waiting: int = 0


class NotifierList(BaseModel):
    notifiers: list[NotifierInfo]


async def _saved(service: TheService, id: str) -> Notifier:
    if notifier := service.notifiers.all.get(id):
        return notifier
    raise Refused(404, "There is no such notifier.")


Saved = Annotated[Notifier, Depends(_saved)]


@router.get("")
def list_notifiers(service: TheService) -> NotifierList:
    waiting, problems = service.store.outbox.waiting(), service.notifiers.problems
    return NotifierList(
        notifiers=[
            NotifierInfo(**vars(one), waiting=waiting.get(one.id, 0), problem=problems.get(one.id))
            for one in list(service.notifiers.all.values())
        ]
    )


@router.post("", status_code=201)
async def add_notifier(service: TheService, settings: NotifierSettings) -> NotifierInfo:
    return NotifierInfo(**vars(await service.notifiers.add(settings.name, settings.url.get_secret_value().strip())))


@router.post("/{id}/test")
async def send_a_test(service: TheService, notifier: Saved) -> Tested:
    return Tested(problem=await service.notifiers.test(notifier))


@router.delete("/{id}", status_code=204)
async def delete_notifier(service: TheService, notifier: Saved) -> None:
    """It leaves every rule too."""
    await service.notifiers.delete(notifier.id)
    await service.alerter.forget_notifier(notifier.id)
