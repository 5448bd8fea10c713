"""The job that every system runs."""

import base64
import random

PHASES = 5
DONE = "done"
"""The list to which a peer adds the last state of each job."""
STATE = {"text": base64.b64encode(random.Random(0).randbytes(750)).decode(), "count": 0}
"""1 KB that does not compress."""
