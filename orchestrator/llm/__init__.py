"""The language model, as phases, the agent kinds and chat use it. LangChain is imported on the first call."""

from workyard.orchestrator.llm.client import Model
from workyard.orchestrator.llm.prompts import tagged

__all__ = ["Model", "tagged"]
