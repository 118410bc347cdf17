"""How each role's CLI is set up. None of it is a boundary: the jail and the broker are."""

import sys
from collections.abc import Awaitable, Callable
from typing import Any

from claude_agent_sdk import ClaudeAgentOptions, create_sdk_mcp_server, tool

from agents import prompts
from agents.messages import MAX_OUTPUT_TOKENS, JudgeOutput, ReviewOutput, Role

Shell = Callable[[str], Awaitable[str]]

_LONGEST_TIMER_MS = str(2**31 - 1)
_ENVIRONMENT = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    # Shorter requests, and every tool in the first of them.
    "CLAUDE_CODE_SIMPLE_SYSTEM_PROMPT": "1",
    "CLAUDE_CODE_TOTAL_TOKENS_REMINDER": "off",
    "ENABLE_TOOL_SEARCH": "false",
    # With an OAuth token the CLI would ask for the one-hour cache, which the broker refuses.
    "CLAUDE_CODE_PROMPT_CACHE_TTL": "5m",
    # The broker decides when to give up. Only in a stream can it tell a stall from a long reply.
    "CLAUDE_CODE_MAX_RETRIES": "10",
    "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",
    # To the CLI, a broker that waits out an overload is silent for minutes.
    "API_TIMEOUT_MS": _LONGEST_TIMER_MS,
    "API_FORCE_IDLE_TIMEOUT": "0",
    "CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS": _LONGEST_TIMER_MS,
    "CLAUDE_ENABLE_BYTE_WATCHDOG": "0",
    "CLAUDE_ENABLE_STREAM_WATCHDOG": "0",
    # Behind a custom address this is off, and a long Write is then silent until it is whole.
    "CLAUDE_CODE_ENABLE_FINE_GRAINED_TOOL_STREAMING": "1",
    # The user chose the model, and the broker relays calls to no other.
    "CLAUDE_CODE_DISABLE_REFUSAL_FALLBACK": "1",
    # The supervisor limits a shell command, so the CLI must neither end nor detach one.
    "MCP_TOOL_TIMEOUT": _LONGEST_TIMER_MS,
    "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT": "0",
    "CLAUDE_CODE_SDK_MCP_TOOL_IDLE_TIMEOUT": "0",
    "CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS": "0",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
}


def options_for(role: Role, model: str, shell: Shell) -> ClaudeAgentOptions:
    options = ClaudeAgentOptions(
        model=model,
        system_prompt=prompts.SYSTEM[role],
        # Otherwise the repository's hooks, MCP servers and key helper would run.
        setting_sources=[],
        strict_mcp_config=True,
        verbatim_prompts=True,
        permission_mode="dontAsk",
        env=_ENVIRONMENT | {"CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(MAX_OUTPUT_TOKENS[role])},
        extra_args={"no-session-persistence": None},
        max_buffer_size=sys.maxsize,  # An image that the model reads comes as one line.
    )
    takes_effort = "haiku-4" not in model
    if role == "fixer":
        options.tools = ["Read", "Edit", "Write", "Glob", "Grep"]
        options.mcp_servers = {"gate": create_sdk_mcp_server("gate", tools=[_shell_tool(shell)])}
        options.allowed_tools = ["mcp__gate__shell"]
        options.permission_mode = "acceptEdits"
        options.max_turns = 50
        options.effort = "high" if takes_effort else None
    elif role == "reviewer":
        options.tools = ["Read", "Glob", "Grep"]
        options.output_format = {"type": "json_schema", "schema": ReviewOutput.model_json_schema()}
        options.max_turns = 15
        options.effort = "medium" if takes_effort else None
    else:
        options.tools = []
        options.output_format = {"type": "json_schema", "schema": JudgeOutput.model_json_schema()}
        options.max_turns = 3
        options.thinking = {"type": "disabled"}
        # The newest models always think, and that comes out of the judge's short reply.
        options.effort = "low" if takes_effort else None
    return options


def _shell_tool(shell: Shell) -> Any:
    @tool("shell", prompts.SHELL, {"command": str})
    async def run(arguments: dict[str, Any]) -> dict[str, Any]:
        return {"content": [{"type": "text", "text": await shell(arguments["command"])}]}

    return run
