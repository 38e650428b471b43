"""What a request says, checked."""

from contextlib import suppress
from typing import Any

from aiohttp import web

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.store.gallery import Sample


class Fields:
    """The fields of a request's JSON object."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = fields

    @classmethod
    async def of(cls, request: web.Request) -> "Fields":
        with suppress(ValueError, LookupError, RecursionError):
            if isinstance(fields := await request.json(), dict):
                return cls(fields)
        raise PyrafaceError("expected a JSON object")

    def text(self, name: str) -> str:
        return _text(self._fields.get(name), name)

    def optional(self, name: str) -> str | None:
        return None if self._fields.get(name) is None else self.text(name)

    def texts(self, name: str) -> list[str]:
        """Each once, in order. A missing list is an empty one."""
        if not isinstance(values := self._fields.get(name, []), list):
            raise PyrafaceError(f"expected {name} as a list")
        return list(dict.fromkeys(_text(value, name) for value in values))

    def flag(self, name: str) -> bool:
        return self._fields.get(name) is True


def _text(value: object, name: str) -> str:
    if not isinstance(value, str) or any("\ud800" <= letter <= "\udfff" for letter in value):
        raise PyrafaceError(f"expected {name} as text")
    return value


def sample_from(text: str) -> Sample:
    """The inverse of `outputs.sample_id`."""
    number, _, digest = text.partition("-")
    with suppress(ValueError):
        if 0 < int(number) < 2**63:
            return Sample(int(number), bytes.fromhex(digest))
    raise PyrafaceError("that is not a photo's id")
