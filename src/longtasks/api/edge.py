"""What every route shares: the cross-site rule, common headers, and where the router is."""

from collections.abc import Awaitable, Callable
from urllib.parse import quote

from fastapi import Request, Response
from starlette.exceptions import HTTPException

from .. import errors
from ..tasks.service import Service
from . import bodies
from .problems import REFUSALS, as_problem, is_for_the_host
from .reading import Handler, header
from .responses import streamed

EXPOSED = "Location, Operation-Location, Retry-After, Content-Disposition, Content-Range, ETag"
_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
]


def guarded(handler: Callable[[Request], Awaitable[Response]]) -> Handler:
    async def handle(request: Request) -> Response:
        try:
            response = await handler(request)
        except REFUSALS as error:
            if is_for_the_host(request, error):
                raise
            response = as_problem(error)
        response.raw_headers += _HEADERS
        if header(request, b"origin"):  # the host's CORS middleware would hide these
            response.raw_headers.append((b"access-control-expose-headers", EXPOSED.encode()))
        return response if len(response.body) <= bodies.LARGE else streamed(response)

    return handle


@guarded
async def refuse_another_site(request: Request) -> Response:
    raise HTTPException(
        403,
        f"A page on another site ({errors.show(header(request, b'origin'))}) may not "
        "change anything here. If the site is yours, add it to cors_origins.",
    )


def is_from_another_site(request: Request, service: Service) -> bool:
    """Only of a request that would change something."""
    if request.scope["method"] in ("GET", "HEAD"):
        return False
    site, origin = header(request, b"sec-fetch-site"), header(request, b"origin")
    if site in ("same-origin", "none") or origin in service.settings.cors_origins:
        return False
    # Browsers send no Sec-Fetch-Site over plain HTTP, and other clients send neither header.
    return site is not None or (
        origin is not None and origin.partition("://")[2] != request.headers.get("host")
    )


def base_of(request: Request) -> str:
    """The path before /tasks, /jobs or /ops: the root path, mounts and the router's prefix."""
    scope = request.scope
    path, root = scope["path"], scope.get("root_path", "")
    if root and not path.startswith(f"{root}/"):
        path = root + path
    base = path.rsplit("/", scope["route"].path.count("/"))[0]
    return base and quote(base)


def absolute(request: Request, path: str) -> str:
    return f"{request.scope['scheme']}://{header(request, b'host') or request.url.netloc}{path}"
