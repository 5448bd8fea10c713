"""How a benchmark prints: its figures as a Markdown table, then each target as met or missed."""

import argparse
import math
import operator
import os
import platform
import statistics
import sys

RELATIONS = {">=": operator.ge, "<=": operator.le, "<": operator.lt, "==": operator.eq}


def parser_for(description):
    class Help(argparse.ArgumentDefaultsHelpFormatter, argparse.RawDescriptionHelpFormatter):
        pass

    return argparse.ArgumentParser(description=description, formatter_class=Help)


def positive(text):
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("it must be 1 or more")
    return number


def print_machine():
    system = f"{platform.system()} {platform.machine()}, {os.cpu_count()} CPUs"
    print(f"{system}, load {os.getloadavg()[0]:.1f}, Python {platform.python_version()}", flush=True)


def progress(text):
    print(text, file=sys.stderr, flush=True)


def print_table(header, rows):
    lines = [[_cell(value) for value in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print()
    for line in lines:
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)), "|", flush=True)


def print_targets(targets):
    """Each is (what, measured, relation, goal), with None for what was not measured. Returns whether none is missed."""
    rows = [
        (what, value, f"{relation} {_cell(goal)}", _verdict(value, relation, goal))
        for what, value, relation, goal in targets
    ]
    print_table(("Target", "Measured", "Goal", ""), rows)
    return all(row[-1] != "MISSED" for row in rows)


def percentile(values, percent):
    """By nearest rank, so it is always a value that was seen."""
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1] if values else None


def median_ratio(ours, theirs):
    """Round by round, so that a slow minute of the machine bears on both sides alike."""
    return statistics.median(a / b for a, b in zip(ours, theirs, strict=True))


def _verdict(value, relation, goal):
    return "not measured" if value is None else "met" if RELATIONS[relation](value, goal) else "MISSED"


def _cell(value):
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.1f}" if abs(value) >= 10 else f"{value:.2f}"
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else str(value)
