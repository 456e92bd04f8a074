"""Serving the pages and the API. Each request reads HEAD anew, so new commits show at once."""

import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from kistore.errors import KistoreError, StoreError
from kistore.query.judge import Judge
from kistore.text.words import plain_lines
from kistore.web import NO_EXTRA, api
from kistore.web.pages import Pages

try:
    import uvicorn
    from starlette.applications import Starlette
    from starlette.requests import Request
    from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
    from starlette.routing import Route
except ImportError:
    raise StoreError(NO_EXTRA) from None

Ask = Callable[[Callable[[Judge], Any]], Any]

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_STATUS = {2: 400, 3: 400, 4: 404}
_MEDIA = {
    "css": "text/css",
    "js": "text/javascript",
    "json": "application/json",
    "svg": "image/svg+xml",
    "xml": "application/atom+xml",
}
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cache-Control": "no-cache",
}


def application(ask: Ask, base: str | None, hosts: Sequence[str]) -> Starlette:
    def respond(request: Request) -> Response:
        # Else a web page could point a name of its own at this machine, and read the store.
        if _host_in(request.headers.get("host", "")) not in hosts:
            return PlainTextResponse("This Host is not served: see --allow-host.", 400)
        path: str = request.path_params["path"]
        query = {name: request.query_params.getlist(name) for name in request.query_params}
        try:
            if path in ("openapi.json", "api/openapi.json"):
                response: Response = JSONResponse(api.description())
            elif path.startswith("api/"):
                response = JSONResponse(ask(lambda judge: api.answer(judge, path[4:], query)))
            else:
                root = base or str(request.base_url)
                response = ask(lambda judge: _page(Pages(judge, root, query), path))
        except KistoreError as error:
            response = JSONResponse(
                {"error": plain_lines(str(error))}, _STATUS.get(error.exit_code, 500)
            )
        response.headers.update(_HEADERS)
        return response

    return Starlette(routes=[Route("/{path:path}", respond)])


def _host_in(header: str) -> str | None:
    try:
        return None if "@" in header else urlsplit(f"//{header}").hostname
    except ValueError:
        return None


def _page(pages: Pages, path: str) -> Response:
    path = path.removesuffix("index.html")
    name = path.rpartition("/")[2]
    if name.isalnum():
        return RedirectResponse(f"./{name}/")
    try:
        body = pages.get(path)
    except KistoreError as error:
        return Response(
            pages.error(path, str(error)), _STATUS.get(error.exit_code, 500), None, "text/html"
        )
    if media := _MEDIA.get(name.rpartition(".")[2]) if name else "text/html":
        return Response(body, media_type=media)
    return Response(body, 200, {"Content-Disposition": "attachment"}, "application/octet-stream")


def serve(
    ask: Ask,
    base: str | None,
    address: tuple[str, int],
    allowed: Sequence[str],
    ready: Callable[[str], None],
) -> None:
    host, port = address
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server(address, family=family)
    except (OSError, OverflowError) as error:
        raise StoreError(f"cannot listen on {host} port {port}: {error}") from None
    hosts = [name.lower() for name in (*_LOOPBACK, host, *allowed)]
    settings = uvicorn.Config(application(ask, base, hosts), log_level="warning", lifespan="off")
    with listener, suppress(KeyboardInterrupt):
        ready(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/")
        uvicorn.Server(settings).run([listener])
