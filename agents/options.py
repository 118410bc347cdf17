"""How each role's CLI is set up. None of it is a boundary: the jail and the broker are."""

import functools
import sys
from typing import Any

from claude_agent_sdk import ClaudeAgentOptions, HookMatcher, create_sdk_mcp_server
from pydantic import BaseModel

from agents import prompts
from agents.messages import MAX_OUTPUT_TOKENS, MAX_TURNS, JudgeOutput, ReviewOutput, Role
from agents.tools import Tools, refuse_path

_LONGEST_TIMER_MS = str(2**31 - 1)
_ENVIRONMENT = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    # Shorter requests, and every tool in the first of them.
    "CLAUDE_CODE_SIMPLE_SYSTEM_PROMPT": "1",
    "CLAUDE_CODE_TOTAL_TOKENS_REMINDER": "off",
    "ENABLE_TOOL_SEARCH": "false",
    # Searches leave out what git ignores, such as installed packages.
    "CLAUDE_CODE_GLOB_NO_IGNORE": "false",
    # Every call pays for the whole conversation, so it is summed up long before it is full.
    "CLAUDE_CODE_AUTO_COMPACT_WINDOW": "100000",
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


def options_for(role: Role, model: str, tools: Tools) -> ClaudeAgentOptions:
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
        max_turns=MAX_TURNS[role],
    )
    takes_effort = "haiku-4" not in model
    if role == "fixer":
        options.tools = ["Read", "Edit", "Write", "Glob", "Grep"]
        _connect(options, tools, [tools.shell(prompts.FIXERS_SHELL), tools.finish()])
        options.permission_mode = "acceptEdits"
        options.can_use_tool = refuse_path
        options.effort = "high" if takes_effort else None
    elif role == "reviewer":
        options.tools = ["Read", "Glob", "Grep"]
        _connect(options, tools, [tools.shell(prompts.REVIEWERS_SHELL)])
        options.output_format = _output_format(ReviewOutput)
        options.effort = "medium" if takes_effort else None
    else:
        options.tools = []
        options.env["CLAUDE_CODE_DISABLE_ENVIRONMENT_INFO"] = "1"  # It has no use for a machine.
        options.output_format = _output_format(JudgeOutput)
        options.thinking = {"type": "disabled"}
        # The newest models always think, and that comes out of the judge's short reply.
        options.effort = "low" if takes_effort else None
    return options


def _connect(options: ClaudeAgentOptions, tools: Tools, offered: list[Any]) -> None:
    options.mcp_servers = {"gate": create_sdk_mcp_server("gate", tools=offered)}
    options.allowed_tools = [f"mcp__gate__{tool.name}" for tool in offered]
    reminders = [functools.partial(tools.after_compaction, n) for n in range(prompts.TASK_PARTS)]
    # The CLI has both events, though the SDK's types don't list them.
    hooks: Any = {
        "PostToolBatch": [HookMatcher(hooks=[tools.after_batch])],
        "SessionStart": [HookMatcher("compact", [*reminders])],
    }
    options.hooks = hooks


def _output_format(output: type[BaseModel]) -> dict[str, Any]:
    return {"type": "json_schema", "schema": output.model_json_schema()}
