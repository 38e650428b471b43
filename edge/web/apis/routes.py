"""Both protocols, behind one gate."""

from aiohttp import web

from pyraface.edge.web.apis import compreface, deepstack
from pyraface.edge.web.apis.gate import Gate
from pyraface.edge.web.worker import Worker


def api_routes(worker: Worker, token: str | None) -> list[web.RouteDef]:
    gate = Gate(token)
    return [*compreface.routes(gate, worker), *deepstack.routes(gate, worker)]
