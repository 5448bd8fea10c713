"""The built-in `web_search`, on SearXNG's JSON API."""

from typing import Annotated
from urllib.parse import parse_qsl, urlsplit

from pydantic import BaseModel, Field, ValidationError

from workyard.schemas.errors import ConfigurationError, ToolError, TransientError
from workyard.toolbox.box import ToolBox
from workyard.toolbox.spec import tool_from_function

TIMEOUT = 20
_SERVER = "The search server at WORKYARD_SEARCH_URL"


class Hit(BaseModel):
    title: str
    url: str
    snippet: str


class _Result(BaseModel):
    title: str | None = None
    url: str | None = None
    content: str | None = None


class _Reply(BaseModel):
    results: list[_Result]


def add_search_tool(toolbox: ToolBox, url: str) -> None:
    if not url.startswith(("http://", "https://")):
        raise ConfigurationError("WORKYARD_SEARCH_URL must begin with http:// or https://.")
    parts = urlsplit(url)
    endpoint = parts._replace(path=parts.path.rstrip("/").removesuffix("/search") + "/search", query="").geturl()

    def web_search(
        query: Annotated[str, Field(min_length=1, max_length=2000)], max_results: Annotated[int, Field(ge=1, le=50)] = 5
    ) -> list[Hit]:
        """Search the web, and return the title, address and a snippet of each page found."""
        body = _get(endpoint, dict(parse_qsl(parts.query)) | {"q": query, "format": "json"})
        try:
            results = _Reply.model_validate_json(body).results
        except ValidationError:
            raise ToolError(f"{_SERVER} did not reply with SearXNG's JSON.") from None
        return [Hit(title=r.title or "", url=r.url, snippet=r.content or "") for r in results if r.url][:max_results]

    toolbox.add(tool_from_function(web_search, None, {"idempotent": True, "timeout": 2 * TIMEOUT}))


def _get(endpoint: str, params: dict[str, str]) -> bytes:
    import httpx2

    try:
        response = httpx2.get(endpoint, params=params, timeout=TIMEOUT)
    except httpx2.TransportError as error:
        raise TransientError(f"{_SERVER} cannot be reached: {error!r}.", code="NETWORK_ERROR") from None
    message = f"{_SERVER} replied {response.status_code} {response.reason_phrase}."
    if response.status_code == 429:
        after = response.headers.get("Retry-After", "")
        raise TransientError(message, code="RATE_LIMIT_EXCEEDED", retry_after=int(after) if after.isdecimal() else None)
    if response.is_server_error:
        raise TransientError(message)
    if response.status_code == 403:
        raise ToolError(f"{message} Add `json` to `search.formats` in SearXNG's settings.")
    if not response.is_success:
        raise ToolError(message, code="AUTHENTICATION_FAILURE" if response.status_code == 401 else None)
    return response.content
