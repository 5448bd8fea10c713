"""The tools that every app has once their settings are given."""

from workyard.schemas.settings import load_settings
from workyard.toolbox.box import ToolBox


def add_builtin_tools(toolbox: ToolBox) -> None:
    settings = load_settings()
    if settings.workspace:
        from workyard.toolbox.builtin.workspace import add_file_tools

        add_file_tools(toolbox, settings.workspace)
    if settings.search_url:
        from workyard.toolbox.builtin.search import add_search_tool

        add_search_tool(toolbox, settings.search_url)
