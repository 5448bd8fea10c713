"""Kind `agent`: a LangGraph agent that calls a model and tools in turn until it has an answer."""
