import socket

import pytest

from workyard.http import listener


@pytest.mark.skipif(not hasattr(socket, "TCP_USER_TIMEOUT"), reason="Only Linux has it.")
def test_a_client_that_never_reads_is_dropped(monkeypatch):
    monkeypatch.setattr(listener, "STALLED_CLIENT", 0.3)
    with listener.listen("127.0.0.1", 0) as server, socket.create_connection(server.getsockname()):
        accepted, _ = server.accept()
        with accepted, pytest.raises(TimeoutError, match="Connection timed out"):
            accepted.sendall(b"x" * 50_000_000)
