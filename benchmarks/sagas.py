"""A storm of sagas: examples/checkout.py with declines, lost and repeated signals, cancels and killed workers.

The shop's own SQLite file is the ledger. Every order must be shipped and charged once, or not shipped and made whole.
"""

import os
import random
import signal
import sys
import time
from collections import Counter
from contextlib import suppress

import psutil

from benchmarks import report
from benchmarks.rig import Rig, Yard, prepare_process
from examples.checkout import CARD_LIMIT, app, shop
from workyard import Conflict, Middleware

FATES = {"paid": 8, "paid early": 3, "paid twice": 2, "unpaid": 2, "declined": 2, "canceled": 3}
MAY_END = {"unpaid": {"failed"}, "declined": {"failed"}, "canceled": {"canceled", "completed"}}
SHIPPED = ["reserve", "charge", "ship"]
WHOLE = [[], ["reserve", "release"], ["reserve", "charge", "refund", "release"]]
WHOLE.append([*SHIPPED, "recall", "refund", "release"])


class Dying(Middleware):
    """Kills the process between a call's effect and its record, where a kill from outside seldom lands."""

    def around_call(self, ctx, tool, args):
        yield
        if random.Random(f"{args['order']} {ctx.fencing_token}").random() < float(os.environ["DEATH_RATE"]):
            os.kill(os.getpid(), signal.SIGKILL)


if "DEATH_RATE" in os.environ:
    app.use(Dying())


def begin(manager, order, fate, chance):
    """Start an order, and return what is to happen to it later, as (when, action)."""
    cents, patience = CARD_LIMIT + 1 if fate == "declined" else 4200, 1 if fate == "unpaid" else 3600
    order_input = {"order": order, "cents": cents, "patience": patience, "cooling_off": 0.2}
    job = manager.start("checkout", order_input, idempotency_key=order)

    def pay():
        with suppress(Conflict):  # it was canceled first
            manager.send(job.id, "paid", {"ref": order}, idempotency_key="bank")

    actions = {"paid": [pay], "paid twice": [pay, pay], "canceled": [pay, lambda: manager.cancel(job.id)]}
    if fate == "paid early":
        pay()
    return [(time.monotonic() + chance.uniform(0, 2), action) for action in actions.get(fate, ())]


def storm(yard, fates, options, chance):
    workers, waiting, later, kills = yard.workers(2, 2), list(fates.items()), [], Counter()
    began = killed_at = time.monotonic()
    while waiting or later or unfinished(yard):
        now = time.monotonic()
        if now - began > options.limit:
            break
        # One at a time, so that a slow machine does not leave the kills behind.
        if waiting and len(fates) - len(waiting) < (now - began) * options.rate:
            later += begin(yard.manager, *waiting.pop(), chance)
        for _, action in [item for item in later if item[0] <= now]:
            action()
        later = [item for item in later if item[0] > now]
        if waiting and now - killed_at > options.kill_every:
            killed_at, index = now, chance.randrange(len(workers))
            if kills.total() % 8 == 7:
                workers[index].kill()
                workers[index] = yard.spawn_worker(2)
                kills["Workers killed"] += 1
            elif children := psutil.Process(workers[index].pid).children():
                with suppress(psutil.NoSuchProcess):
                    chance.choice(children).kill()
                    kills["Processes killed from outside"] += 1
        time.sleep(0.005)
    return kills


def unfinished(yard):
    counts = yard.manager.counts()
    return sum(counts.values()) - sum(counts[status] for status in ("completed", "failed", "canceled"))


def audit(yard, fates):
    books = {order: [] for order in fates}
    for order, what in shop("SELECT ref, what FROM book ORDER BY rowid"):
        books[order].append(what)
    seen, wrong = Counter(), 0
    for order, fate in fates.items():
        job = yard.manager.find(order)
        right = books[order] == SHIPPED if job.status == "completed" else books[order] in WHOLE
        if not right or job.status not in MAY_END.get(fate, {"completed"}):
            wrong += 1
            report.progress(f"{order} ({fate}) is {job.status} with {books[order]}: {job.error}")
        seen[f"Orders {job.status}"] += 1
        undoing = False
        for event in yard.manager.events(job.id):
            undoing = undoing or event.type == "job.compensating"
            if event.type == "phase.interrupted":
                seen["Compensations cut off" if undoing else "Runs cut off"] += 1
    return seen, wrong


def main():
    parser = report.parser_for(__doc__)
    parser.add_argument("--orders", type=report.positive, default=1000, help="sagas to run")
    parser.add_argument("--rate", type=float, default=30, help="orders started each second")
    parser.add_argument("--kill-every", type=float, default=1, help="seconds between kills from outside")
    parser.add_argument("--death-rate", type=float, default=0.02, help="the share of calls that kill their process")
    parser.add_argument("--limit", type=float, default=300, help="seconds after which unfinished orders count as wrong")
    parser.add_argument("--seed", type=int, default=1, help="for the orders' fates")
    options = parser.parse_args()
    prepare_process()
    report.print_machine()
    chance = random.Random(options.seed)
    drawn = chance.choices(list(FATES), list(FATES.values()), k=options.orders)
    fates = {f"order-{n}": fate for n, fate in enumerate(drawn)}
    with Rig() as rig:
        os.environ["SHOP_DB"] = str(rig.folder / "shop.db")
        shop("PRAGMA journal_mode=WAL")
        yard = Yard(rig, "benchmarks.sagas:app", max_crashes=20)
        yard.env["DEATH_RATE"] = str(options.death_rate)
        kills = storm(yard, fates, options, chance)
        seen, wrong = audit(yard, fates)
    report.print_table(("", "Count"), sorted((kills + seen).items()))
    return report.print_targets([("Orders neither shipped once nor made whole", wrong, "==", 0)])


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
