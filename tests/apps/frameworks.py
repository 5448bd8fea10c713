"""A LangGraph graph, a Pydantic AI agent and our own, whose tools can be held in the middle of a call."""

import os

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from tests.harness.ledger import Ledger
from workyard import App, ToolContext

app = App(builtins=["agent"])
URL = os.environ["WORKYARD_MODEL_BASE_URL"]


@app.tool(idempotent=True)
def read_page(number: int, ctx: ToolContext) -> str:
    Ledger().write("began", page=number, job=ctx.job_id)
    if ctx.labels["hold"] == f"page {number}":
        Ledger().write("held", job=ctx.job_id)
        Ledger().pass_gate("hold")
    return f"text {number}"


def review(state):
    return {"messages": [("assistant", f"{state['messages'][-1].text} {interrupt('Publish?')}")]}


reader = create_agent(ChatOpenAI(model="scripted", base_url=URL, api_key="none"), app.langchain_tools())
app.graph("graph", StateGraph(MessagesState).add_sequence([("reader", reader), review]).add_edge(START, "reader"))

model = OpenAIChatModel("scripted", provider=OpenAIProvider(base_url=URL, api_key="none"))
app.pydantic_agent("pydantic", Agent(model, tools=app.pydantic_tools()))
