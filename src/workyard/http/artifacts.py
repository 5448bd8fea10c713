"""The route that serves a job's files."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, BinaryIO
from urllib.parse import quote

from fastapi import Header, Response
from fastapi.responses import StreamingResponse

from workyard.http.backend import Yard, new_router
from workyard.http.problems import documented, problem

router = new_router("jobs", "/v1/jobs")
# `sandbox` gives the file an origin of its own and no scripts, even when it is opened in a tab.
ARTIFACT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; sandbox"
PIECE = 1024 * 1024
_RANGE = re.compile(r"bytes=(\d{0,18})-(\d{0,18})")
_FILE: dict[str, Any] = {"content": {"*/*": {}}}


@router.get(
    "/{id}/artifacts/{name:path}",
    response_class=Response,
    responses={200: _FILE, 206: _FILE | {"description": "The range that was asked for."}} | documented(404, 416),
)
def get_artifact(
    yard: Yard,
    id: str,
    name: str,
    wanted: Annotated[str | None, Header(alias="Range", description="One range, such as bytes=0-999.")] = None,
    if_range: Annotated[str | None, Header(alias="If-Range", description="An earlier reply's ETag.")] = None,
) -> Response:
    """The file, under a policy that lets it run no script and load nothing."""
    artifact, file, tag = yard.reader.open_artifact(id, name)
    disposition = "inline" if artifact.media_type.startswith("image/") else "attachment"
    headers = {
        "Content-Security-Policy": ARTIFACT_POLICY,
        "Content-Disposition": f"{disposition}; filename*=UTF-8''{quote(name.rpartition('/')[2])}",
        "Accept-Ranges": "bytes",
        "ETag": f'"{tag}"',
    }
    # A job that is still running may have saved another version since the first part was read.
    part = range_in(wanted, artifact.size) if if_range in (None, headers["ETag"]) else None
    if part is not None and not part:
        message = f"The artifact has {artifact.size:,} bytes, and none is in that range."
        return problem(416, message, "RANGE_NOT_SATISFIABLE", {"Content-Range": f"bytes */{artifact.size}"})
    if part:
        headers["Content-Range"] = f"bytes {part.start}-{part.stop - 1}/{artifact.size}"
    sent = part or range(artifact.size)
    headers["Content-Length"] = str(len(sent))
    return StreamingResponse(_pieces(file, sent), 206 if part else 200, headers, artifact.media_type)


def range_in(header: str | None, size: int) -> range | None:
    """None for the whole file, which is also the answer to several ranges or to one that cannot be read."""
    first, last = found.groups() if (found := _RANGE.fullmatch(header or "")) else ("", "")
    if not first:
        return range(max(0, size - int(last)), size) if last else None
    return None if last and int(last) < int(first) else range(int(first), min(size, int(last or size) + 1))


def _pieces(file: BinaryIO, part: range) -> Iterator[bytes]:
    with file:
        file.seek(part.start)
        for at in part[::PIECE]:
            yield file.read(min(PIECE, part.stop - at))
