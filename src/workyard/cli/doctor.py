"""`workyard doctor`."""

from contextlib import closing

import typer

from workyard.cli import options as o
from workyard.cli.output import FAILED, print_json, say

COLORS = {"ok": "", "warning": "yellow", "error": "red"}


def doctor(as_json: o.AsJson = False) -> None:
    """Check Redis, the fleet and this machine, and say how to fix each fault. The status is 1 if one is an error."""
    from workyard.schemas.settings import load_settings
    from workyard.store.store import Store
    from workyard.workers.doctor import examine

    with closing(Store(load_settings())) as store:
        findings = list(dict.fromkeys(examine(store)))
    for finding in findings:
        if as_json:
            print_json(finding._asdict())
        else:
            text = f"{finding.found.rstrip('.')}. {finding.fix}".strip()
            say(f"{finding.level:8}{finding.check:13}{text}", COLORS[finding.level], stderr=False)
    raise typer.Exit(FAILED if any(finding.level == "error" for finding in findings) else 0)
