"""Diagram jobs on a warm worker, from `start` to the picture's bytes, beside Mermaid's CLI if `mmdc` is on PATH.

Every job is new to the worker: none is reused, and no analysis is cached.
"""

import json
import os
import random
import resource
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.report import median_ratio, parser_for, percentile, positive, print_machine, print_table, print_targets
from benchmarks.rig import Rig, Yard, prepare_process
from workyard import App
from workyard.schemas.errors import InvalidInput
from workyard.workers.kinds.diagram import readers

app = App(builtins=["diagram"])

EXAMPLES = Path(__file__).parents[1] / "examples"
SUFFIXES = (".mmd", ".dot", ".gv", ".drawio", ".txt")
FAST = "Login flow: Open the app -> Sign in -> Home"
LINES = {
    "Mermaid flowchart": ("flowchart TB\n{}", "n{0}[Step {0}] -->|next| n{1}"),
    "Mermaid sequence": ("sequenceDiagram\n{}", "A->>B: message {0}"),
    "Mermaid state": ("stateDiagram-v2\n{}", "s{0} --> s{1}: next"),
    "Mermaid class": ("classDiagram\n{}", "C{0} <|-- C{1}: extends"),
    "Mermaid ER": ("erDiagram\n{}", "t{0} ||--o{{ t{1}: has"),
    "DOT": ("digraph {{\n{}\n}}", 'n{0} -> n{1} [label="next"]'),
    "Arrows": ("{}", "Service {0} -> Service {1}: next"),
    "Steps": ("{}", "{1}. Pack box {0}"),
}


def cpu_clock():
    """With the children's share, since DOT is parsed in one."""
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def milliseconds(function, *arguments, clock=time.perf_counter):
    began = clock()
    function(*arguments)
    return 1000 * (clock() - began)


def warm_yard(rig, texts, **environment):
    yard = Yard(rig, "benchmarks.diagram:app")
    yard.env |= {"WORKYARD_DIAGRAM_KEEP_ANALYSIS": "0.001", **environment}
    yard.workers(1, 1)
    return yard, {name: text for name, text in texts.items() if completes(yard, text)}


def draw(yard, text):
    result = yard.manager.result(yard.manager.start("diagram", {"text": text, "fresh": True}).id, timeout=300)
    if result.status != "completed":
        raise InvalidInput(f"The job is {result.status}: {result.error or result.notes}")
    yard.manager.artifact(result.id, result.output["svg"])
    return result.output


def completes(yard, text):
    try:
        return bool(draw(yard, text))
    except InvalidInput:
        return False


def large_flowchart(nodes):
    """A tree with a fifth as many cross links."""
    chance = random.Random(1)
    edges = [(chance.randrange(max(0, node - 12), node), node) for node in range(1, nodes)]
    edges += [(node, min(nodes - 1, node + chance.randint(2, 12))) for node in range(0, nodes - 1, 5)]
    return "flowchart TB\n" + "\n".join(f"n{a}[Service {a}] --> n{b}[Service {b}]" for a, b in edges)


def schema(entities):
    """A tree of entities with 20 attributes each."""
    chance, lines = random.Random(1), ["erDiagram"]
    for entity in range(entities):
        lines += [f"table_{entity} {{", "uuid id PK", *(f"text column_{entity}_{n}" for n in range(19)), "}"]
        if entity:
            lines.append(f"table_{chance.randrange(max(0, entity - 12), entity)} ||--o{{ table_{entity} : has")
    return "\n".join(lines)


def mermaid_milliseconds(rig, text):
    """One run of `mmdc`, as its users run it. None if it is not installed, or fails."""
    if not shutil.which("mmdc"):
        return None
    source, limits, browser = (rig.folder / name for name in ("in.mmd", "limits.json", "browser.json"))
    source.write_text(text)
    limits.write_text(json.dumps({"maxEdges": 10_000, "maxTextSize": 10**6}))
    browser.write_text(json.dumps({"args": ["--no-sandbox"] if os.getuid() == 0 else []}))
    command = ["mmdc", "-q", "-i", source, "-o", rig.folder / "out.svg", "-c", limits, "-p", browser]
    try:
        return milliseconds(lambda: subprocess.run(command, check=True, capture_output=True, timeout=300))
    except subprocess.SubprocessError as error:
        print(f"mmdc failed: {error}", file=sys.stderr)
        return None


def parse_growth(rounds):
    """How much longer 900 lines take to read than 90."""
    rows = []
    for name, (frame, line) in LINES.items():
        texts = [frame.format("\n".join(line.format(n, n + 1) for n in range(count))) for count in (90, 900)]
        short, long = (
            min(milliseconds(readers.read, text, clock=cpu_clock) for _ in range(rounds + 2)) for text in texts
        )
        rows.append((name, short, long, long / short))
    return rows


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--corpus", type=Path, default=EXAMPLES, help="a folder of diagram files, at any depth")
    parser.add_argument("--rounds", type=positive, default=3)
    parser.add_argument("--nodes", type=positive, default=500)
    parser.add_argument("--mermaid-files", type=positive, default=5, help="how many .mmd files mmdc is given")
    options = parser.parse_args()
    files = sorted(path for path in options.corpus.rglob("*") if any(suffix in SUFFIXES for suffix in path.suffixes))
    if not files:
        parser.error(f"{options.corpus} has no file that ends in {', '.join(SUFFIXES)}")
    prepare_process()
    print_machine()
    rounds, large = range(options.rounds), large_flowchart(options.nodes)
    with Rig() as rig:
        yard, texts = warm_yard(rig, {path: readers.decode(path.read_bytes(), source=path.name) for path in files})
        times = {path: statistics.median(milliseconds(draw, yard, t) for _ in rounds) for path, t in texts.items()}
        large_time = statistics.median(milliseconds(draw, yard, large) for _ in rounds)
        schemas = [[milliseconds(draw, yard, schema(count)) for count in (30, 300)] for _ in rounds]
        standard, _ = warm_yard(rig, {}, WORKYARD_DIAGRAM_FAST_PATH="false")
        assert [draw(each, FAST)["fast_path"] for each in (yard, standard)] == [True, False]
        pairs = [[milliseconds(draw, each, FAST) for each in (yard, standard)] for _ in range(30 * options.rounds)]
        mermaid = [path for path in texts if path.suffix == ".mmd"]
        shared = random.Random(1).sample(mermaid, min(len(mermaid), options.mermaid_files))
        theirs = {path: taken for path in shared if (taken := mermaid_milliseconds(rig, texts[path]))}
        their_large = mermaid_milliseconds(rig, large)
    (fast, slow), (few, many) = zip(*pairs, strict=True), zip(*schemas, strict=True)
    median, growth = statistics.median(times.values()), parse_growth(options.rounds)
    rows = [
        (f"Median of the {len(times)} of {len(files)} files that complete with no model", median, None),
        ("95th percentile of those", percentile(list(times.values()), 95), None),
        (f"{options.nodes} nodes", large_time, their_large),
        ("30 entities of 20 attributes", statistics.median(few), None),
        ("300 entities of 20 attributes", statistics.median(many), None),
        ("Three nodes, fast path", statistics.median(fast), None),
        ("The same, standard path", statistics.median(slow), None),
    ]
    if theirs:
        ours = statistics.median(times[path] for path in theirs)
        rows.insert(2, (f"Median of {len(theirs)} Mermaid files", ours, statistics.median(theirs.values())))
    print_table(("Job", "Workyard, ms", "mmdc, ms (with its browser's start)"), rows)
    print(f"\nThe fast path saves {1 - median_ratio(fast, slow):.0%}.")
    print_table(("Reading", "90 lines, CPU ms", "900 lines, CPU ms", "Ratio"), growth)
    targets = [
        ("Median job, ms", median, "<", 100),
        ("500 nodes, ms", large_time if options.nodes == 500 else None, "<", 3000),
        ("300 entities, times as long as 30", median_ratio(many, few), "<", 10),
        ("Ten times the text, worst ratio", max(row[-1] for row in growth), "<=", 13),
    ]
    return 0 if print_targets(targets) else 1


if __name__ == "__main__":
    sys.exit(main())
