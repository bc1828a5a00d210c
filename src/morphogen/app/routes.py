"""What the server answers. Sequences and frames go by number, so no request names a file."""

import math
import mimetypes
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from morphogen.app.frames import Picture
from morphogen.app.full_model import TABLE, TIMELINE
from morphogen.app.messages import Edit, Names
from morphogen.app.session import Session
from morphogen.errors import MorphogenError

STATIC = Path(__file__).parent / "static"
_LONGEST_BODY = 100_000  # Bytes. A hundred stages take a tenth of it.
_LONGEST_STRIP = 64
# The address holds the token, so a later sitting never sees these pictures.
_KEPT = {"Cache-Control": "private, max-age=3600"}


def application(session: Session) -> Starlette:
    mimetypes.add_type("text/javascript", ".js")  # Windows often has it as plain text.
    api = _Api(session)
    one = "/api/sequences/{sequence:int}"
    routes = [
        Route("/api/next", api.next),
        Route(one, api.view),
        Route(f"{one}/open", api.action(session.open), methods=["POST"]),
        Route(f"{one}/edit", api.action(session.edit, Edit), methods=["POST"]),
        Route(f"{one}/names", api.action(session.rename, Names), methods=["POST"]),
        Route(f"{one}/undo", api.action(session.undo), methods=["POST"]),
        Route(f"{one}/redo", api.action(session.redo), methods=["POST"]),
        Route(f"{one}/train", api.action(session.train), methods=["POST"]),
        Route(f"{one}/frames/{{frame:int}}", api.frame),
        Route(f"{one}/levels/{{frame:int}}", api.levels),
        Route(f"{one}/filmstrip/{{count:int}}", api.filmstrip),
        Route(f"{one}/thumbnail", api.thumbnail),
        Route("/api/result/table", api.result(TABLE)),
        Route("/api/result/timeline", api.result(TIMELINE)),
        Mount("/", StaticFiles(directory=STATIC, html=True)),
    ]
    refusals: dict[Any, Any] = {MorphogenError: _refusal, msgspec.DecodeError: _refusal}
    return Starlette(routes=routes, exception_handlers=refusals)


def _refusal(request: Request, error: Exception) -> Response:
    return PlainTextResponse(str(error).encode(errors="replace"), 400)


def _json(content: object) -> Response:
    return Response(msgspec.json.encode(content), media_type="application/json")


def _picture(picture: Picture) -> Response:
    return Response(picture[0], media_type=picture[1], headers=_KEPT)


class _Api:
    def __init__(self, session: Session) -> None:
        self.session = session

    def next(self, request: Request) -> Response:
        return _json(self.session.open(None))

    def view(self, request: Request) -> Response:
        """Empty if the page's version is still the current one."""
        if request.query_params.get("version") == self.session.version():
            return Response(status_code=204)
        return _json(self.session.view(self._sequence(request)))

    def action(
        self, method: Callable[..., object], body: type | None = None
    ) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            arguments: list[object] = [self._sequence(request)]
            if body:
                if int(request.headers.get("content-length", _LONGEST_BODY)) >= _LONGEST_BODY:
                    raise HTTPException(413)
                arguments.append(msgspec.json.decode(await request.body(), type=body))
            return _json(await run_in_threadpool(method, *arguments))

        return endpoint

    def frame(self, request: Request) -> Response:
        black = _number(request, "black", 0)
        white = _number(request, "white", 1)
        return _picture(self.session.frames.frame(*self._frame(request), black, white))

    def levels(self, request: Request) -> Response:
        return _json(self.session.frames.levels(*self._frame(request)))

    def filmstrip(self, request: Request) -> Response:
        count = min(max(request.path_params["count"], 1), _LONGEST_STRIP)
        return _picture(self.session.frames.filmstrip(self._sequence(request), count))

    def thumbnail(self, request: Request) -> Response:
        return _picture(self.session.frames.thumbnail(self._sequence(request)))

    def result(self, name: str) -> Callable[[Request], Response]:
        def endpoint(request: Request) -> Response:
            progress = self.session.full_model.progress
            path = Path(progress.folder) / name
            if progress.step != "done" or not path.is_file():
                raise HTTPException(404)
            return FileResponse(path, filename=name)

        return endpoint

    def _sequence(self, request: Request) -> int:
        index: int = request.path_params["sequence"]
        if index >= len(self.session.dataset):
            raise HTTPException(404)
        return index

    def _frame(self, request: Request) -> tuple[int, int]:
        sequence = self._sequence(request)
        frame: int = request.path_params["frame"]
        if frame >= len(self.session.dataset[sequence]):
            raise HTTPException(404)
        return sequence, frame


def _number(request: Request, name: str, default: float) -> float:
    value = msgspec.json.decode(request.query_params.get(name, str(default)), type=float)
    return value if math.isfinite(value) else default
