"""The SVG Forge as a maker: it draws the job's manifest, checks itself, and never tries a layout twice."""

from contextlib import suppress
from dataclasses import replace

from workyard.workers.kinds.diagram.analyzing.analysis import GRADES
from workyard.workers.kinds.diagram.forge import best_drawing, simplify
from workyard.workers.kinds.diagram.forge.layout.graphviz_process import LayoutFailure
from workyard.workers.kinds.diagram.readers.reading import Reading
from workyard.workers.kinds.diagram.workflow import drafts
from workyard.workers.kinds.diagram.workflow.answers import Answer, ForgeData, answer_of
from workyard.workers.kinds.diagram.workflow.visit import Visit


def make_svg(visit: Visit) -> Answer[ForgeData]:
    return answer_of(lambda: _make(visit))


def manifest_to_draw(visit: Visit) -> str:
    """A revision goes on from the form that was drawn last, which may be a plainer one."""
    execution = visit.execution
    if execution.revision and execution.svg:
        return (
            drafts.plainer_manifest_path(visit.number) if execution.revision.simplify else execution.svg.manifest_path
        )
    assert execution.manifest is not None
    return execution.manifest.path


def _draw_further_pages(visit: Visit, reading: Reading) -> None:
    """These get no revision, so each has as many tries as the most demanding diagram."""
    _, _, threshold, tries = GRADES[0]
    for index, manifest in enumerate(reading.pages.values()):
        if not visit.drafts.has(path := drafts.page_path(index)):
            with suppress(LayoutFailure):  # the delivery says which pages have no picture
                visit.drafts.save(path, best_drawing(manifest, tries=tries, threshold=threshold)[0].svg)


def _make(visit: Visit) -> ForgeData:
    execution, analysis = visit.execution, visit.analysis
    path, manifest_path = drafts.svg_path(visit.number), manifest_to_draw(visit)
    if execution.revision and execution.revision.simplify and execution.svg:
        last = visit.drafts.reading(execution.svg.manifest_path)
        plain, left_out = simplify(last.manifest)
        visit.drafts.save(manifest_path, replace(last, manifest=plain, left_out=last.left_out + left_out))
    # A rollback forgets the layouts that failed, so the step's attempts count for them.
    first = (execution.iteration_count if execution.revision else 0) + (visit.ctx.attempt - 1) * analysis.max_iterations
    reading = visit.drafts.reading(manifest_path)
    drawing, review = best_drawing(
        reading.manifest,
        first_attempt=first,
        tries=analysis.max_iterations,
        threshold=analysis.quality_threshold,
        structure_only=analysis.fast_path_eligible,
        keep=lambda best: visit.drafts.save(path, best.svg),
    )
    _draw_further_pages(visit, reading)
    passed = review.score >= analysis.quality_threshold
    stopped_early = passed or review.revision_target == "manifest_gateway"
    last_tried = drawing.attempt if stopped_early else first + analysis.max_iterations - 1
    return ForgeData(
        svg_path=path,
        self_validation_passed=passed,
        mxcell_count=drawing.cells,
        file_size_bytes=len(drawing.svg),
        manifest_path=manifest_path,
        layout=drawing.layout,
        score=review.score,
        issues=review.issues,
        layouts_tried=last_tried + 1 - (execution.iteration_count if execution.revision else 0),
    )
