"""What a producer does before a diagram job is queued: refuse what cannot be drawn, and recognise an equal job."""

from typing import Any

from workyard.orchestrator.client.start_hooks import Accepted
from workyard.orchestrator.definitions.catalog import Catalog
from workyard.schemas.catalog import KindInfo
from workyard.schemas.settings import Settings
from workyard.schemas.values import dump
from workyard.workers.kinds.diagram.analyzing import analysis
from workyard.workers.kinds.diagram.inputs.hashing import digest
from workyard.workers.kinds.diagram.inputs.request import DiagramRequest
from workyard.workers.kinds.diagram.inputs.sources import Sources
from workyard.workers.kinds.diagram.settings import load_diagram_settings


def check_start(job_input: dict[str, Any], kind: KindInfo, catalog: Catalog, settings: Settings) -> Accepted:
    request, own = DiagramRequest.model_validate(job_input), load_diagram_settings()
    sources = Sources(request, own, settings.max_attachment_megapixels)
    reading, intent = sources.reading, analysis.user_intent(sources)
    if kind.model is None:
        shares = analysis.face_shares(sources)
        # Without the extra `vision` here, only a worker can tell whether an image is a portrait.
        if None not in shares.values():
            analysis.check_readable_without_a_model(analysis.describe_input(sources, shares, intent, own), reading, own)
    options = [request.name, request.save_manifest, request.reusable, own.portrait_face_share]
    # Trimming a text can change what its first line's indentation meant, so what was read counts as well.
    key = dump([sources.identity, options, kind.model, digest(reading.manifest.model_dump_json()), *reading.pages])
    return Accepted(reuse_key=key, fresh=request.fresh, title=intent)
