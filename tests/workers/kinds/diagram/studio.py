"""The diagram kind on the real engine, with ways to spoil what its makers make and to slow them down."""

import base64
import io
import secrets
from dataclasses import replace

from tests.harness.stepped import RealYard
from tests.workers.kinds.diagram.review.damage import damaged
from workyard import App
from workyard.workers.kinds.diagram import readers
from workyard.workers.kinds.diagram.forge import drawing
from workyard.workers.kinds.diagram.workflow.context import WorkflowContext

SHOP = """flowchart TB
Browser -->|HTTPS| Gateway
subgraph Cloud
  Gateway --> Orders & Catalog
  Orders -->|SQL| Ledger
  Catalog --> Ledger
  subgraph Services
    Orders
    Catalog
  end
end
Orders -->|async| Mailer --> Browser
Orders -->|retry| Orders
Monitor --> Services
"""


def attachment(image, name="picture.png", kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return {"name": name, "data": base64.b64encode(file.getvalue()).decode()}


def links(manifest):
    names = {part.id: part.label for part in (*manifest.nodes, *manifest.groups)}
    return [f"{names[edge.source]}>{names[edge.target]}" for edge in manifest.edges]


class Studio(RealYard):
    def __init__(self, server, monkeypatch, **settings):
        self.monkeypatch = monkeypatch
        # A lease that outlasts every limit, so that a jump of the clock is a timeout and not a crash.
        super().__init__(App(builtins=["diagram"]), server, namespace=secrets.token_hex(6), lease=10**5, **settings)

    def draw(self, text="", **fields):
        return self.run("diagram", {"text": text, **fields})

    def context(self, result):
        return WorkflowContext.model_validate(self.manager.checkpoints(result.id)[-1].state)

    def phases(self, result):
        return [event.data["phase"] for event in self.manager.events(result.id) if event.type == "phase.started"]

    def actions(self, result, subject):
        return [review.action for review in self.context(result).history.reviews if review.subject == subject]

    def svg(self, result):
        return self.manager.artifact(result.id, result.output["svg"])

    def drawn(self, result):
        return readers.read(self.svg(result).decode()).manifest

    def visit_number(self, phase):
        (job,) = self.manager.list(status="running").items
        return 1 + sum(checkpoint.phase == phase for checkpoint in self.manager.checkpoints(job.id))

    def spoil_drawings(self, *visits):
        """The changes to make to every drawing of the Forge's first visit, its second, and so on. The last repeats."""
        real, self.attempts = drawing.draw, []

        def draw(manifest, *, attempt):
            self.attempts.append(attempt)
            made = real(manifest, attempt=attempt)
            changes = visits[min(self.visit_number("svg_generating"), len(visits)) - 1]
            return replace(made, svg=damaged(made.svg, *changes))

        self.monkeypatch.setattr(drawing, "draw", draw)

    def slow_down(self, module, name, seconds, *, on_call=1):
        """One call of this function takes `seconds`, by the clock that the engine reads."""
        real, calls = getattr(module, name), []

        def slow(*arguments, **options):
            calls.append(name)
            if len(calls) == on_call:
                self._pass_time(seconds)
            return real(*arguments, **options)

        self.monkeypatch.setattr(module, name, slow)
