from tests.harness.agent_fleet import agents, shared_fleet

__all__ = ["agents", "shared_fleet"]
