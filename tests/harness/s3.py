"""moto's S3 server on loopback."""

import sys

import httpx

from tests.harness.ledger import until
from tests.harness.server import free_port


def start_s3(spawn):
    """Returns the variables that lead to it. It has the bucket "files"."""
    port = free_port()
    process = spawn([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)], {})
    until(lambda: "Running on" in process.log.read_text(), "the S3 server", 90)
    httpx.put(f"http://127.0.0.1:{port}/files", trust_env=False, timeout=60).raise_for_status()
    return {
        "WORKYARD_ARTIFACT_URL": "s3://files/jobs",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ALLOW_HTTP": "true",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "NO_PROXY": "*",
    }
