"""Who may use the page: this machine's own browser, or anyone with the token. Never another site."""

import hmac
import ipaddress
from pathlib import Path
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.web.proxy import is_proxied, public_host

OPEN_PATHS = ("/healthz", "/page/style.css", "/page/icon.svg")
KEYED_PATHS = ("/api/v1/", "/v1/vision/")  # these take the token in their own ways, and check it themselves
SHORTEST_TOKEN = 12
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; form-action 'self'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
SIGN_IN = Path(__file__).with_name("sign-in.html")
WRONG_TOKEN = "That is not this device's token. Check it, and try again."


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def guard(host: str, port: int, token: str | None) -> Any:
    if token is None and not is_loopback(host):
        raise PyrafaceError(f"on {host} others can reach the page, so it needs --web-token or PYRAFACE_TOKEN")
    if token is not None and len(token) < SHORTEST_TOKEN:
        raise PyrafaceError(f"the token needs {SHORTEST_TOKEN} characters or more; `openssl rand -hex 16` makes one")
    cookie = f"pyraface_{port}"

    def seal(text: object) -> str:  # the cookie is not the token itself, since browsers send it to every port
        return hmac.digest(str(text).encode(errors="replace"), cookie.encode(), "sha256").hex()

    def right(sealed: str) -> bool:
        return hmac.compare_digest(sealed.encode(errors="replace"), seal(token).encode())

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        # Another site can point its own name at this address. With a token that gains it nothing.
        if token is None and not is_loopback(request.url.host) and not is_proxied(request):
            raise web.HTTPForbidden(text="Open this page as localhost, or start it with --web-token.")
        origin, site = request.headers.get("Origin"), request.headers.get("Sec-Fetch-Site", "none")
        elsewhere = site not in ("same-origin", "none") or (
            origin and origin.partition("://")[2] != public_host(request)
        )
        if elsewhere and (request.method, request.path) != ("GET", "/"):
            raise web.HTTPForbidden(text="Another site may not use this page.")
        if token is None or request.path in OPEN_PATHS or request.path.startswith(KEYED_PATHS) or is_proxied(request):
            return await handler(request)
        if (request.method, request.path) == ("POST", "/sign-out"):
            response = web.Response(status=303, headers={"Location": "./"})
            response.del_cookie(cookie)
            return response
        given = None
        if request.path == "/":
            small_form = request.method == "POST" and 0 < (request.content_length or 0) < 4096
            given = (await request.post() if small_form else request.query).get("token")
            if given and right(seal(given)):
                response = web.Response(status=303, headers={"Location": "./"})
                response.set_cookie(cookie, seal(token), max_age=365 * 86400, httponly=True, samesite="Lax")
                return response
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if right(request.cookies.get(cookie, "")) or right(seal(bearer)):
            return await handler(request)
        form = SIGN_IN.read_text("utf-8").format(problem=WRONG_TOKEN if given else "")
        return web.Response(status=401, text=form, content_type="text/html")

    return check


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)
