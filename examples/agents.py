"""Two agents over a simulated shop's tools. They need a model: see docs/how-to/agents.md.

workyard run support "Where is order 1042?" --app examples.agents:app
workyard run returns "Refund order 1043, which arrived broken" --app examples.agents:app
"""

from workyard import App

app = App(builtins=[])

ORDERS = {1042: "shipped on Monday, due on Thursday", 1043: "delivered, paid 30 euros"}


@app.tool(idempotent=True)
def find_order(number: int) -> str:
    """Look up the state of an order by its number."""
    return ORDERS.get(number, "no such order")


@app.tool(confirm=True, on_reject="raise", lock_key=lambda number: number)
def refund(number: int, euros: float) -> str:
    """Pay back money for an order."""
    return f"Refunded {euros:g} euros for order {number} (simulated)"


app.agent("support", instructions="You answer a shop's customers, briefly.", tools=[find_order])
app.planner("returns", instructions="You handle returns. Look an order up before you refund it.", max_iterations=12)
