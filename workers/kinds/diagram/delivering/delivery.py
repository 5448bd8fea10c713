"""The end of a job: its best attempt becomes its artifacts, and whatever is missing is said."""

from typing import Any

from workyard.orchestrator.definitions.workflow import Finish
from workyard.workers.kinds.diagram.delivering.names import base_name, page_name
from workyard.workers.kinds.diagram.manifests.manifest import Manifest
from workyard.workers.kinds.diagram.readers.origin import excerpt
from workyard.workers.kinds.diagram.readers.reading import HOW_TO_WRITE, Reading
from workyard.workers.kinds.diagram.readers.saved import to_markdown
from workyard.workers.kinds.diagram.review import review_svg
from workyard.workers.kinds.diagram.workflow import drafts
from workyard.workers.kinds.diagram.workflow.context import Attempt, Execution
from workyard.workers.kinds.diagram.workflow.moves import PASSING
from workyard.workers.kinds.diagram.workflow.visit import Visit

_MOST_NOTES = 1000


def has_draft(execution: Execution) -> bool:
    return execution.manifest is not None


def deliver(visit: Visit, *, partial: bool) -> Finish:
    execution, ctx, request = visit.execution, visit.ctx, visit.request
    # The last drawing has the Forge's own score, even if time ran out before its review.
    drawings = filter(None, (execution.best.get("svg"), execution.svg))
    svg = execution.svg = max(drawings, key=lambda drawing: drawing.score or 0, default=None)
    attempt = svg or execution.best.get("manifest") or execution.manifest
    assert attempt is not None
    reading = visit.drafts.reading(attempt.manifest_path)
    name = base_name(request.name, reading.manifest)
    svg_name = f"{name}.drawio.svg" if svg else None
    wanted = request.save_manifest or request.reusable or visit.analysis.complexity == "complex"
    if svg and svg_name:
        ctx.save_artifact(svg_name, visit.drafts.svg(svg.path), media_type="image/svg+xml")
    manifest_name = _save_manifest(visit, name, reading.manifest) if wanted or not svg else None

    missing = [f"Not understood, so not drawn: {quotation}" for quotation in reading.unread]
    missing += [f"Left out: {sentence}" for sentence in reading.left_out]
    if reading.unread and reading.format in ("arrows", "steps", "list", "prose") and not ctx.model.available:
        missing.append(HOW_TO_WRITE)
    pages = _deliver_further_pages(visit, reading, name, missing, with_manifests=manifest_name is not None)
    if not svg:
        missing.append(f"There is no picture. The draft {manifest_name} can be edited, and drawn with -f.")
    if attempt.score is not None and attempt.score < PASSING:
        missing += _shortcomings(attempt, "drawing" if svg else "manifest")
    elif attempt.score is not None and attempt.score < max(90, visit.analysis.quality_threshold):
        reading.notes += _shortcomings(attempt, "drawing" if svg else "manifest")
    for note in _bounded(reading.notes) + _bounded(missing):
        ctx.note(note)
    output = {
        "name": name,
        "title": reading.manifest.title,
        "svg": svg_name,
        "manifest": manifest_name,
        "score": attempt.score,
        "pages": pages,
        "nodes": len(reading.manifest.nodes),
        "edges": len(reading.manifest.edges),
        "groups": len(reading.manifest.groups),
        "fast_path": visit.analysis.fast_path_eligible,
        "input_hash": visit.state.input_hash,
    }
    return Finish(output, partial=partial or bool(missing))


def _deliver_further_pages(
    visit: Visit, reading: Reading, base: str, missing: list[str], *, with_manifests: bool
) -> list[dict[str, Any]]:
    """A file for each, named after the first page's. What falls short is added to `missing`."""
    pages: dict[str, dict[str, Any]] = {}
    for index, (title, manifest) in enumerate(reading.pages.items()):
        name = page_name(base, title)
        while name in pages:
            name += f"-{index + 2}"
        page = pages[name] = {"name": name, "page": title, "svg": None, "manifest": None, "score": None}
        if visit.drafts.has(path := drafts.page_path(index)):
            svg, page["svg"] = visit.drafts.svg(path), f"{name}.drawio.svg"
            visit.ctx.save_artifact(f"{name}.drawio.svg", svg, media_type="image/svg+xml")
            review = review_svg(svg, manifest)
            page["score"] = review.score
            if review.score < PASSING:
                missing.append(" ".join([f'The page "{excerpt(title)}" scored {review.score} of 100.', *review.issues]))
        else:
            missing.append(f'There is no picture of the page "{excerpt(title)}".')
        if with_manifests or not page["svg"]:
            page["manifest"] = _save_manifest(visit, name, manifest)
    return list(pages.values())


def _save_manifest(visit: Visit, name: str, manifest: Manifest) -> str:
    path = f"image_manifest/{name}.md"
    visit.ctx.save_artifact(path, to_markdown(manifest), media_type="text/markdown; charset=utf-8")
    return path


def _shortcomings(attempt: Attempt, what: str) -> list[str]:
    return [" ".join([f"The {what} scored {attempt.score} of 100.", *attempt.issues])]


def _bounded(notes: list[str]) -> list[str]:
    more = len(notes) - _MOST_NOTES
    return [*notes[:_MOST_NOTES], f"And {more:,} more like these."] if more > 0 else notes
