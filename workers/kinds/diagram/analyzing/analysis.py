"""What kind of request this is, how demanding, and whether it may take the fast path. No model is called."""

import re
from collections.abc import Sequence

from workyard.schemas.errors import InvalidInput
from workyard.workers.kinds.diagram.inputs.faces import face_share
from workyard.workers.kinds.diagram.inputs.sources import Sources
from workyard.workers.kinds.diagram.manifests.templates import template_for
from workyard.workers.kinds.diagram.readers.origin import excerpt
from workyard.workers.kinds.diagram.readers.reading import HOW_TO_WRITE, Reading
from workyard.workers.kinds.diagram.settings import DiagramSettings
from workyard.workers.kinds.diagram.workflow.context import Analysis, AttachedFile, Complexity, Input, InputType

GRADES: tuple[tuple[int, Complexity, int, int], ...] = (
    # least entities, complexity, quality threshold, layouts per visit
    (16, "complex", 95, 5),
    (6, "moderate", 90, 4),
    (0, "simple", 85, 3),
)
FAST_PATH_ENTITIES = 3
_MOST_QUOTED = 10
_AZURE = re.compile(
    r"(?i)(?<![a-z])(?:azure|vnets?|virtual networks?|app services?|function apps?|logic apps?|container apps?|aks|nsg"
    r"|cosmos ?db|blob storage|storage accounts?|key ?vault|front door|app(?:lication)? (?:gateway|insights)|entra"
    r"|api management|apim|service bus|event (?:hubs?|grid)|log analytics|expressroute|private (?:endpoints?|link)"
    r"|synapse|data factory|traffic manager|ai search|resource groups?)(?![a-z])|アジュール|애저"
)


def measure(text: str, reading: Reading, settings: DiagramSettings) -> Analysis:
    manifest = reading.manifest
    entities = len(manifest.nodes)
    _, complexity, threshold, iterations = next(grade for grade in GRADES if entities >= grade[0])
    template = template_for(text, manifest)
    plain = entities <= FAST_PATH_ENTITIES and not (manifest.groups or reading.unread or _AZURE.search(text))
    return Analysis(
        complexity=complexity,
        entities=entities,
        relationships=len(manifest.edges),
        groups=len(manifest.groups),
        quality_threshold=threshold,
        max_iterations=iterations,
        fast_path_eligible=settings.fast_path and plain and template is not None,
        template=template.name if template else None,
    )


def face_shares(sources: Sources) -> dict[str, float | None]:
    return {file.hash: face_share(file.image) for file in sources.pictures if file.image}


def describe_input(sources: Sources, shares: dict[str, float | None], intent: str, settings: DiagramSettings) -> Input:
    files = [AttachedFile(name=f.name, size=f.size, hash=f.hash, face_share=shares.get(f.hash)) for f in sources.files]
    kind: InputType = "visual" if any(file.image for file in sources.files) else "text"
    if any(share is not None and share > settings.portrait_face_share for share in shares.values()):
        kind = "portrait"
    return Input(type=kind, raw_content=sources.text, attached_files=files, user_intent=intent)


def user_intent(sources: Sources) -> str:
    """What is to be drawn, in a line."""
    reading = sources.reading
    if reading.manifest.title or reading.wants_model:
        return excerpt(reading.manifest.title or sources.prose.strip() or sources.files[0].name, 120)
    labels = [n.label for n in reading.manifest.nodes if n.label] or [group.label for group in reading.manifest.groups]
    more = f" and {len(labels) - 4} more" if len(labels) > 4 else ""
    kind = "Sequence diagram" if reading.manifest.type == "sequence" else "Diagram"
    return excerpt(f"{kind} of {', '.join(excerpt(label, 24) for label in labels[:4])}{more}", 120)


def describe_faces(files: Sequence[AttachedFile], settings: DiagramSettings) -> str:
    if any(file.face_share is None for file in files):
        return "To have a portrait drawn as a card, install `workyard[vision]` on the workers."
    largest = max(files, key=lambda file: file.face_share or 0)
    if not largest.face_share:
        return ""
    return (
        f"A face covers {largest.face_share:.0%} of {largest.name}; a portrait's covers over "
        f"{settings.portrait_face_share:.0%} (WORKYARD_DIAGRAM_PORTRAIT_FACE_SHARE)."
    )


def check_readable_without_a_model(given: Input, reading: Reading, settings: DiagramSettings) -> None:
    if reading.format == "image" and given.type != "portrait":
        names = ", ".join(file.name for file in given.attached_files)
        message = f"{names}: reading an image needs a vision model, and the workers have none. Set WORKYARD_MODEL."
        raise InvalidInput(f"{message} {describe_faces(given.attached_files, settings)}".strip(), code="MODEL_NOT_SET")
    if reading.format != "image" and not (reading.manifest.nodes or reading.manifest.groups):
        lines = [*reading.unread[:_MOST_QUOTED], *["and more"] * (len(reading.unread) > _MOST_QUOTED)]
        quotation = f" ({'; '.join(lines)})" if lines else ""
        raise InvalidInput(
            f"This text needs a model to be understood{quotation}, and the workers have none. "
            f"Set WORKYARD_MODEL, or write arrows, numbered steps or Mermaid. {HOW_TO_WRITE}",
            code="MODEL_NOT_SET",
        )
