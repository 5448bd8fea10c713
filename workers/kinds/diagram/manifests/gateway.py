"""The Manifest Gateway: from a request to a manifest, by rules, by the model, or as a portrait's card."""

import base64
from dataclasses import replace

from workyard.workers.kinds.diagram.analyzing import analysis
from workyard.workers.kinds.diagram.forge import simplify
from workyard.workers.kinds.diagram.inputs.images import as_jpeg
from workyard.workers.kinds.diagram.manifests.manifest import Manifest, Node
from workyard.workers.kinds.diagram.manifests.mending import mend
from workyard.workers.kinds.diagram.manifests.model_reading import read_with_model
from workyard.workers.kinds.diagram.readers.reading import Reading
from workyard.workers.kinds.diagram.review import Review, review_manifest
from workyard.workers.kinds.diagram.workflow import drafts
from workyard.workers.kinds.diagram.workflow.answers import Answer, GatewayData, answer_of
from workyard.workers.kinds.diagram.workflow.visit import Visit

_PHOTO_SIDE = 640


def make_manifest(visit: Visit) -> Answer[GatewayData]:
    return answer_of(lambda: _make(visit), visit.tokens_used)


def review_against_request(made: Reading, requested: Reading) -> Review:
    """What a simplification left out is listed already, and is not an omission as well."""
    return review_manifest(made.manifest, None if made.left_out else requested.manifest)


def _make(visit: Visit) -> GatewayData:
    path = drafts.manifest_path(visit.number)
    made = _revised(visit) if visit.execution.revision else _first(visit, path)
    visit.drafts.save(path, made)
    _update_analysis(visit, made)
    return GatewayData(
        manifest_path=path,
        early_quality_score=review_against_request(made, visit.requested).score,
        entities_extracted=len(made.manifest.nodes),
        layout_selected="sequence" if made.manifest.type == "sequence" else made.manifest.direction,
    )


def _first(visit: Visit, path: str) -> Reading:
    requested = visit.requested
    if visit.state.input.type == "portrait":
        return _card(visit)
    if not _needs_the_model(visit):
        analysis.check_readable_without_a_model(visit.state.input, requested, visit.settings)
        return requested
    if requested.manifest.nodes:  # something to deliver, should the model never answer
        visit.drafts.save(path, requested)
    made = read_with_model(visit)
    if any(file.face_share for file in visit.state.input.attached_files):
        made.notes.append(analysis.describe_faces(visit.state.input.attached_files, visit.settings))
    return made


def _revised(visit: Visit) -> Reading:
    """The model is told what was wrong. If it was told before, or there is none, the rules mend the manifest too."""
    assert visit.execution.manifest is not None
    assert visit.execution.revision is not None
    made, revision = visit.drafts.reading(visit.execution.manifest.path), visit.execution.revision
    if by_model := _needs_the_model(visit):
        made = read_with_model(visit, made.manifest, revision)
    if not by_model or revision.simplify or visit.execution.revision_count.manifest > 1:
        made = replace(made, manifest=mend(made.manifest, visit.requested.manifest))
    if revision.simplify:
        plain, left_out = simplify(made.manifest)
        made = replace(made, manifest=plain, left_out=made.left_out + left_out)
    return made


def _needs_the_model(visit: Visit) -> bool:
    if visit.state.input.type == "portrait" or not visit.requested.wants_model or not visit.ctx.model.available:
        return False
    return not analysis.measure(visit.state.input.raw_content, visit.requested, visit.settings).fast_path_eligible


def _card(visit: Visit) -> Reading:
    photos = [base64.b64encode(as_jpeg(f.image, _PHOTO_SIDE)).decode() for f in visit.sources.pictures if f.image]
    text, alone = visit.state.input.raw_content.strip(), len(photos) == 1
    nodes = [
        Node(id=f"photo-{number}", label=text if alone else "", shape="photo", image=f"data:image/jpeg;base64,{photo}")
        for number, photo in enumerate(photos, 1)
    ]
    faces = analysis.describe_faces(visit.state.input.attached_files, visit.settings)
    return Reading(Manifest(title="" if alone else text, nodes=nodes), "image", [faces])


def _update_analysis(visit: Visit, made: Reading) -> None:
    """A model may find more than the rules did. What it wrote, and any revision, is always reviewed."""
    figures = analysis.measure(visit.state.input.raw_content, made, visit.settings)
    figures.fast_path_eligible &= made is visit.requested
    figures.cached = visit.analysis.cached
    visit.state.analysis = figures
