"""Seesay's wire messages and its Python client."""

from seesay_client.client import AsyncClient, Client, ServiceError
from seesay_client.frames import InputError
from seesay_client.messages import Caption, Error, EventEnd, EventStart, Message, Status

__all__ = [
    "AsyncClient",
    "Caption",
    "Client",
    "Error",
    "EventEnd",
    "EventStart",
    "InputError",
    "Message",
    "ServiceError",
    "Status",
]
