"""Training runs on the GPUs of several hosts. The training script is a stand-in, so this runs with no GPU.

workyard run sweep --input '{"rates": [0.1, 0.01]}' --app examples.gpu_farm:app    # with WORKYARD_SLOTS=gpu=0,1
"""

import json
import os
import subprocess
import sys

from pydantic import BaseModel

from workyard import App, Context, SlotFaulty, ToolContext

app = App()
app.group("gpu", per_host=True, order="priority")

BROKEN_DEVICE = 75
SCRIPT = f"""
import json, os, sys
devices, rate = os.environ["CUDA_VISIBLE_DEVICES"], float(sys.argv[1])
if os.environ.get("BROKEN_GPU") in devices.split(","):
    print(os.environ["BROKEN_GPU"])
    sys.exit({BROKEN_DEVICE})
print(json.dumps({{"devices": devices, "loss": round(0.2 + abs(rate - 0.01), 4)}}))
"""


class Run(BaseModel):
    rate: float
    loss: float
    host: str
    devices: str


@app.tool(group="gpu", slots=lambda gpus: gpus, idempotent=True, timeout=6 * 3600)
def train(rate: float, ctx: ToolContext, gpus: int = 1) -> Run:
    """Train with a learning rate, on some GPUs of one host."""
    env = os.environ | {"CUDA_VISIBLE_DEVICES": ",".join(ctx.slots)}
    ran = subprocess.run(
        [sys.executable, "-c", SCRIPT, str(rate)], env=env, capture_output=True, text=True, check=False
    )
    if ran.returncode == BROKEN_DEVICE:
        raise SlotFaulty("The device does not answer.", slot=ran.stdout.strip())
    ran.check_returncode()
    return Run(rate=rate, host=ctx.host, **json.loads(ran.stdout))


@app.function(timeout=7 * 24 * 3600)
def sweep(rates: list[float], ctx: Context) -> Run:
    """Try each rate on one GPU, all over the farm. Then train the best on two."""
    trials = ctx.map("tool", [{"tool": "train", "args": {"rate": rate}} for rate in rates])
    best = min((trial.output for trial in trials if trial.status == "completed"), key=lambda run: run["loss"])
    return ctx.call(train, rate=best["rate"], gpus=2)
