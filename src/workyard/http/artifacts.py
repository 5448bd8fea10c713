"""The route that serves a job's files."""

from urllib.parse import quote

from fastapi import Response

from workyard.http.backend import Yard, new_router
from workyard.http.problems import documented

router = new_router("jobs", "/v1/jobs")
# `sandbox` gives the file an origin of its own and no scripts, even when it is opened in a tab.
ARTIFACT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; sandbox"


@router.get(
    "/{id}/artifacts/{name:path}",
    response_class=Response,
    responses={200: {"content": {"*/*": {}}}} | documented(404),
)
def get_artifact(yard: Yard, id: str, name: str) -> Response:
    """The file, under a policy that lets it run no script and load nothing."""
    artifact, content = yard.reader.artifact(id, name)
    disposition = "inline" if artifact.media_type.startswith("image/") else "attachment"
    headers = {
        "Content-Security-Policy": ARTIFACT_POLICY,
        "Content-Disposition": f"{disposition}; filename*=UTF-8''{quote(name.rpartition('/')[2])}",
    }
    return Response(content, headers=headers, media_type=artifact.media_type)
