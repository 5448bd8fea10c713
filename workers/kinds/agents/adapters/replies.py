"""A streamed reply that just stops, which the frameworks take for a whole one."""

from workyard.schemas.errors import TransientError

ALWAYS_SAY_WHY_THEY_END = ("openai", "azure", "anthropic", "google", "ollama", "deepseek", "openrouter", "groq")


def broken_off(model: str) -> TransientError | None:
    """For a reply with no reason for its end."""
    if not model.startswith(ALWAYS_SAY_WHY_THEY_END):
        return None
    return TransientError(f'The reply of the model "{model}" broke off before its end.', code="NETWORK_ERROR")
