"""A reading in terms of labels, which is how the tests state what they expect."""

import pytest

from workyard.schemas.errors import InvalidInput
from workyard.workers.kinds.diagram.readers import read


def understood(text):
    reading = read(text)
    assert reading.unread == []
    return reading.manifest


def labels(manifest):
    return [node.label for node in manifest.nodes]


def links(manifest):
    names = {part.id: part.label for part in manifest.nodes + manifest.groups}
    return [f"{names[e.source]} > {names[e.target]}" + (f": {e.label}" if e.label else "") for e in manifest.edges]


def homes(manifest):
    names = {group.id: group.label for group in manifest.groups}
    places = [(node.label, node.group) for node in manifest.nodes] + [(g.label, g.parent) for g in manifest.groups]
    return {label: names[place] for label, place in places if place}


def refusal(text, code="SYNTAX_ERROR", **options):
    with pytest.raises(InvalidInput) as raised:
        read(text, **options)
    assert raised.value.code == code
    assert "\n" not in raised.value.message
    return raised.value.message
