"""Seesay's wire messages and its Python client."""

from seesay_client.client import AsyncClient, Client
from seesay_client.clips import CaptionedClip, Clip
from seesay_client.errors import ServiceError
from seesay_client.frames import InputError
from seesay_client.history import Utterance
from seesay_client.messages import (
    Alert,
    Caption,
    Error,
    EventEnd,
    EventStart,
    EventUpdate,
    Message,
    Speech,
    Spoken,
    Status,
    StreamRemoved,
)

__all__ = [
    "Alert",
    "AsyncClient",
    "Caption",
    "CaptionedClip",
    "Client",
    "Clip",
    "Error",
    "EventEnd",
    "EventStart",
    "EventUpdate",
    "InputError",
    "Message",
    "ServiceError",
    "Speech",
    "Spoken",
    "Status",
    "StreamRemoved",
    "Utterance",
]
