"""Seesay's wire messages and its Python client."""

from seesay_client.client import AsyncClient, Client
from seesay_client.clips import CaptionedClip, Clip
from seesay_client.errors import ServiceError
from seesay_client.frames import InputError
from seesay_client.messages import Caption, Error, EventEnd, EventStart, Message, Status

__all__ = [
    "AsyncClient",
    "Caption",
    "CaptionedClip",
    "Client",
    "Clip",
    "Error",
    "EventEnd",
    "EventStart",
    "InputError",
    "Message",
    "ServiceError",
    "Status",
]
