"""The layouts that the Forge can try, in order. The first few keep the author's direction."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Variant:
    """`order` 0 is the author's, 1 its reverse, and any other seeds a shuffle."""

    name: str
    spacing: float
    wrap: float
    order: int = 0
    turned: bool = False
    grid: bool = False


VARIANTS = (
    Variant("standard", 1, 200),
    Variant("roomy", 1.3, 200, order=1),
    Variant("narrow-labels", 1.15, 150, order=2),
    Variant("wide-labels", 1.45, 260, order=3),
    Variant("turned", 1.05, 200, turned=True),
    Variant("airy", 1.7, 180, order=4),
    Variant("turned-roomy", 1.35, 170, order=1, turned=True),
    Variant("compact", 0.9, 170, order=5),
    Variant("airy-narrow-labels", 1.6, 130, order=6),
    Variant("grid", 1.1, 180, grid=True),
    Variant("turned-wide-labels", 1.25, 260, order=7, turned=True),
    Variant("spacious", 2, 220, order=8),
    Variant("turned-narrow-labels", 1.55, 130, order=9, turned=True),
    Variant("turned-spacious", 1.9, 200, order=10, turned=True),
    Variant("roomy-grid", 1.5, 140, grid=True),
)
