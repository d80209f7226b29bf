"""A shared app serves only those who have opened its link, which holds a random token."""

from dataclasses import dataclass
from hashlib import sha256
from secrets import compare_digest

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose
from streamlit import config, net_util
from streamlit.web.server.server_util import get_url

PARAMETER = "token"
REFUSAL = (
    "This kdviz is shared by a link, which changes each time that it is started. "
    "Ask its host for the whole link, and allow cookies for it."
)


@dataclass(frozen=True)
class Admission:
    """This ASGI middleware stands before every route, the websocket included.

    The link's token is put in a cookie, since a page's own requests do not carry its address.
    """

    app: ASGIApp
    token: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        request = HTTPConnection(scope)
        # Cookies ignore the port, so two apps on one machine each need a name of their own.
        cookie = f"kdviz-{sha256(self.token.encode()).hexdigest()[:8]}"

        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                value = f"{cookie}={self.token}; Path=/; HttpOnly; SameSite=Lax"
                MutableHeaders(scope=message).append("set-cookie", value)
            await send(message)

        if self._is_token(request.cookies.get(cookie, "")):
            await self.app(scope, receive, send)
        elif self._is_token(request.query_params.get(PARAMETER, "")):
            await self.app(scope, receive, send_with_cookie)
        elif scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)
        else:
            await PlainTextResponse(REFUSAL, 403)(scope, receive, send)

    def _is_token(self, text: str) -> bool:
        return compare_digest(text.encode(), self.token.encode())


def link(token: str) -> str:
    """Return the link to hand out. Its port is known only once the server has taken one."""
    host = config.get_option("server.address")
    if host in ("0.0.0.0", "::"):
        host = net_util.get_internal_ip()
    return f"{get_url(f'[{host}]' if ':' in host else host)}/?{PARAMETER}={token}"
