"""The server: on the loopback only, and only for those who have its address."""

import secrets
import socket
import threading
from pathlib import Path
from types import TracebackType

import uvicorn
from starlette.datastructures import MutableHeaders
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.routing import Mount, Router
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from morphogen.app.routes import application
from morphogen.app.session import Session
from morphogen.errors import MorphogenError

LOOPBACK = "127.0.0.1"
USUAL_PORT = 8642  # The same each time, so that an SSH tunnel can be set up first.
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_REFUSAL = "Open the whole address that `morphogen label` printed. It changes with every start."
_SECONDS_TO_FINISH = 5  # For requests that are under way when the server stops.


class _Guard:
    """Other users of the machine, and other sites in the browser, can reach the loopback too."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self.app = Router([Mount(f"/{token}", app)])
        self.token = token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        given = scope["path"].removeprefix("/").partition("/")[0].encode(errors="replace")
        is_allowed = secrets.compare_digest(given, self.token)
        app = self.app if is_allowed else PlainTextResponse(_REFUSAL, 403)
        await app(scope, receive, with_headers)


class LabelPage:
    """A running labelling page. As a context manager, it stops at the end of the block.

    Attributes:
        url: Its address, with the token.
        table: Where the labels are saved.
    """

    def __init__(self, session: Session, listener: socket.socket) -> None:
        token = secrets.token_urlsafe(18)
        self.session = session
        self.table: Path = session.book.file.path
        self.port: int = listener.getsockname()[1]
        self.url = f"http://{LOOPBACK}:{self.port}/{token}/"
        # Any port passes the check, since a tunnel's end may have another one.
        app = TrustedHostMiddleware(_Guard(application(session), token), [LOOPBACK, "localhost"])
        config = uvicorn.Config(
            app,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        self._server = uvicorn.Server(config)
        # In a thread of its own, since a notebook's event loop is taken.
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        self._starting = threading.Thread(target=session.start, daemon=True)
        self._starting.start()

    def __repr__(self) -> str:
        return f"<LabelPage at {self.url}, saving to {self.table}>"

    def __enter__(self) -> "LabelPage":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.stop()

    def wait(self) -> None:
        while self._thread.is_alive():
            self._thread.join(0.5)  # Windows cannot interrupt a wait without an end.

    def stop(self) -> None:
        """Stop serving, and wait for any training. All labels are saved already."""
        self._server.should_exit = True
        self.wait()
        self._starting.join()
        self.session.proposer.stop()
        self.session.full_model.wait()


def listen(port: int | None) -> socket.socket:
    """By default on the usual port, or any other if that is taken.

    Raises:
        MorphogenError: `port` is taken.
    """
    try:
        listener = socket.create_server((LOOPBACK, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return listen(0)
        raise MorphogenError(f"Port {port} is taken or barred. Choose another --port.") from error
    # Or each small answer would wait 40 ms for the acknowledgement of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
