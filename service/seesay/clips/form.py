"""Reads an upload's multipart form as it arrives, so that the file goes straight to its place."""

import hashlib
from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import BinaryIO

from pydantic import ValidationError
from streaming_form_data import ParseFailedException, StreamingFormDataParser
from streaming_form_data.parser import UnexpectedPartException
from streaming_form_data.targets import BaseTarget, ListTarget

from seesay.errors import Refused, explain
from seesay_client.clips import ClipRequest

# For all of the body but the file, and a piece that the parser may be holding back.
MAX_FORM_BYTES = 256 * 1024
MAX_NAME_CHARACTERS = 255
HOW = "Send multipart/form-data with the video as `file`, and optionally `length`, `top` and `reference`."


class UploadedFile(BaseTarget):
    def __init__(self, output: BinaryIO) -> None:
        super().__init__()
        self._output, self.sha256 = output, hashlib.sha256()
        self.size_bytes, self.is_whole = 0, False

    @property
    def name(self) -> str:
        return PureWindowsPath(self.multipart_filename or "").name[-MAX_NAME_CHARACTERS:] or "upload"

    def on_data_received(self, chunk: bytes) -> None:
        if self.is_whole:
            raise Refused(422, "An upload holds one `file`.")
        self._output.write(chunk)
        self.sha256.update(chunk)
        self.size_bytes += len(chunk)

    def on_finish(self) -> None:
        self.is_whole = True


class UploadForm:
    def __init__(self, headers: Mapping[str, str], output: BinaryIO) -> None:
        self.file, self._received_bytes = UploadedFile(output), 0
        self._fields = {name: ListTarget(str) for name in ClipRequest.model_fields}
        try:
            self._parser = StreamingFormDataParser(headers, strict=True)
        except ParseFailedException:
            raise Refused(422, HOW) from None
        for name, target in {"file": self.file, **self._fields}.items():
            self._parser.register(name, target)

    def read(self, chunk: bytes) -> None:
        try:
            self._parser.data_received(chunk)
        except UnexpectedPartException as error:
            raise Refused(422, f"The form has the unknown field {error.part_name[:100]!r}. {HOW}") from None
        except (ParseFailedException, UnicodeError):
            raise Refused(422, f"The form is malformed, or its text is not UTF-8. {HOW}") from None
        self._received_bytes += len(chunk)
        if self._received_bytes - self.file.size_bytes > MAX_FORM_BYTES:
            raise Refused(413, f"Apart from the file, a form holds at most {MAX_FORM_BYTES:,} bytes.")

    def request(self, query: Mapping[str, str]) -> ClipRequest:
        """Once all of the body is read. A field that is missing or empty may be given in the query."""
        if not self.file.is_whole:
            raise Refused(422, f"The form has no whole file. {HOW}")
        given = {name: value for name, field in self._fields.items() for value in field.value if value}
        try:
            return ClipRequest.model_validate(dict(query) | given)
        except ValidationError as error:
            raise Refused(422, explain(error)) from None
