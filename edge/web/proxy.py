"""A proxy that signs its users in itself, as Home Assistant's ingress does. It is known by its address."""

from aiohttp import web

PROXY = web.AppKey("proxy", object)


def is_proxied(request: web.Request) -> bool:
    """Never where a request comes from the very address that it reached: this machine's browser does that too."""
    proxy = request.app.get(PROXY)
    return proxy is not None and proxy == request.remote != request.get_extra_info("sockname", (proxy,))[0]


def public_host(request: web.Request) -> str:
    """The host that the browser asked for."""
    forwarded = request.headers.get("X-Forwarded-Host") if is_proxied(request) else None
    return forwarded.partition(",")[0].strip() if forwarded else request.host


async def allow_its_frame(request: web.Request, response: web.StreamResponse) -> None:
    """The proxy's own site may show the page in a frame."""
    if is_proxied(request):
        policy = response.headers["Content-Security-Policy"]
        response.headers["Content-Security-Policy"] = policy.replace("frame-ancestors 'none'", "frame-ancestors 'self'")
