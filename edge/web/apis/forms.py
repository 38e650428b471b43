"""A request's fields and pictures, from multipart, a form or JSON. They are held in memory, never on disk."""

import asyncio
import base64
import json
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any
from urllib.parse import parse_qsl

from aiohttp import BodyPartReader, web
from aiohttp.http import HttpProcessingError

from pyraface.edge.web.apis.gate import Refusal

LARGEST, MOST_PARTS = 16 * 2**20, 64  # in one request
PATIENCE = 20.0  # seconds to send it in
CHUNK = 2**18


def number(fields: Mapping[str, Any], name: str, default: float, most: float = 1) -> float:
    """A parameter from 0 to `most`."""
    try:
        if 0 <= (value := float(fields.get(name) or default)) <= most:
            return value
    except (TypeError, ValueError, OverflowError):
        pass
    raise Refusal(f"{name} must be a number from 0 to {most}", code=36)


class Form:
    def __init__(self) -> None:
        self.fields: dict[str, Any] = {}
        self.items: list[Any] = []  # where the body is a JSON list
        self.files: list[tuple[str, bytes]] = []
        self._size = 0

    @classmethod
    async def of(cls, request: web.Request) -> "Form":
        form = cls()
        form._count(request.content_length or 0)
        form._size = 0
        try:
            await asyncio.wait_for(form._read(request), PATIENCE)
        except asyncio.TimeoutError:
            raise Refusal(f"the request did not arrive within {PATIENCE:g} seconds", 408) from None
        except Refusal:
            raise
        except (ValueError, LookupError, RuntimeError, AssertionError, HttpProcessingError, ConnectionError):
            raise Refusal("the body is not what its Content-Type says; send multipart, a form or JSON") from None
        return form

    def text(self, name: str) -> str | None:
        return value if isinstance(value := self.fields.get(name), str) else None

    def picture(self, name: str) -> bytes:
        """An uploaded file, or a field in base64."""
        for field, content in self.files:
            if field == name:
                return content
        if not (text := self.text(name)):
            raise Refusal(f"Required part {name} is missing", code=34)
        try:
            return base64.b64decode(text.rpartition("base64,")[2])
        except ValueError:
            raise Refusal(f"{name} is neither a file nor base64", code=21) from None

    async def _read(self, request: web.Request) -> None:
        if request.content_type == "multipart/form-data":
            return await self._read_parts(request)
        body = await self._gather(request.content.readany)
        if request.content_type != "application/json":
            self.fields = dict(parse_qsl(body.decode(), max_num_fields=MOST_PARTS))
        elif isinstance(value := json.loads(body), list):
            self.items = value
        else:
            self.fields = value if isinstance(value, dict) else {}

    async def _read_parts(self, request: web.Request) -> None:
        parts = 0
        async for part in await request.multipart():
            if (parts := parts + 1) > MOST_PARTS or not isinstance(part, BodyPartReader):
                raise Refusal(f"the parts are nested, or more than the limit of {MOST_PARTS}; send fewer", 413)
            content = await self._gather(partial(part.read_chunk, CHUNK))
            if part.filename is None and part.headers.get("Content-Type", "text/").startswith("text/"):
                self.fields[part.name or ""] = content.decode()
            else:
                self.files.append((part.name or "", content))

    async def _gather(self, read: Callable[[], Awaitable[bytes]]) -> bytes:
        chunks = []
        while chunk := await read():
            self._count(len(chunk))
            chunks.append(chunk)
        return b"".join(chunks)

    def _count(self, size: int) -> None:
        self._size += size
        if self._size > LARGEST:
            raise Refusal(f"larger than the limit of {LARGEST >> 20} MB; scale the picture down", 413, 26)
