"""The program that runs Graphviz: a JSON request on each line of stdin, the layout on a line of stdout.

It imports nothing of ours, so that it starts quickly, and ends with its stdin, so that it never outlives its parent.
"""

import json
import os
import signal
import sys


def serve() -> None:
    try:
        import pygraphviz
    except ImportError as error:  # it names the system's library that is missing
        sys.stdin.buffer.readline()
        sys.stdout.write(json.dumps({"cannot_load": str(error)}) + "\n")
        return

    # Graphviz prints warnings of its own, which must not land among the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    for line in sys.stdin.buffer:
        request = json.loads(line)
        # Graphviz holds the GIL, so only the kernel can stop it if the parent dies during a layout.
        signal.setitimer(signal.ITIMER_REAL, request["seconds"])
        graph = pygraphviz.AGraph(string=request["dot"])
        layout = graph.draw(format="json0", prog="dot")
        graph.close()
        signal.setitimer(signal.ITIMER_REAL, 0)
        answers.write(layout.replace(b"\n", b"") + b"\n")
        answers.flush()


if __name__ == "__main__":
    serve()
