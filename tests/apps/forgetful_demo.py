"""The demo's app on an engine with a fault: a step that runs again has forgotten the calls that it finished."""

from workyard.demo.app import app
from workyard.orchestrator.execution.journal import Journal

__all__ = ["app"]


def forget_results(journal, operation, *given, remember=Journal.next, **options):
    field, entry = remember(journal, operation, *given, **options)
    return field, {"op": operation, "n": entry["n"]} if "result" in entry else entry


Journal.next = forget_results
