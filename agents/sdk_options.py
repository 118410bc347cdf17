"""How each role's CLI is set up. None of it is a boundary: the jail and the broker are."""

import functools
import sys
from typing import Any

from claude_agent_sdk import ClaudeAgentOptions, HookMatcher, create_sdk_mcp_server

from agents import prompts
from agents.roles import Role
from agents.tools import Tools, refuse_path

_LONGEST_TIMER_MS = str(2**31 - 1)
_HOOK_SECONDS = 2**31 // 1000  # The supervisor may hold a hook for as long as `setup` runs.
_ENVIRONMENT = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    # Shorter requests, and every tool in the first of them.
    "CLAUDE_CODE_SIMPLE_SYSTEM_PROMPT": "1",
    "CLAUDE_CODE_TOTAL_TOKENS_REMINDER": "off",
    "ENABLE_TOOL_SEARCH": "false",
    # Searches leave out what git ignores, such as installed packages.
    "CLAUDE_CODE_GLOB_NO_IGNORE": "false",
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
    limits = {
        "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(role.max_output_tokens),
        "CLAUDE_CODE_AUTO_COMPACT_WINDOW": str(role.window_tokens),
    }
    options = ClaudeAgentOptions(
        model=model,
        system_prompt=role.system_prompt,
        tools=list(role.file_tools),
        # Otherwise the repository's hooks, MCP servers and key helper would run.
        setting_sources=[],
        strict_mcp_config=True,
        verbatim_prompts=True,
        permission_mode="dontAsk",
        env=_ENVIRONMENT | limits,
        extra_args={"no-session-persistence": None},
        max_buffer_size=sys.maxsize,  # An image that the model reads comes as one line.
        max_turns=role.max_turns,
        effort=None if "haiku-4" in model else role.effort,  # Haiku 4 refuses an effort.
    )
    if role.edits_files:
        options.permission_mode = "acceptEdits"
        options.can_use_tool = refuse_path
    if role.shell:
        _connect(
            options, tools, [tools.shell(role.shell), *([] if role.output else [tools.finish()])]
        )
    else:
        options.env["CLAUDE_CODE_DISABLE_ENVIRONMENT_INFO"] = "1"  # It can run nothing.
    if role.output:
        options.output_format = {"type": "json_schema", "schema": role.output.model_json_schema()}
    if not role.thinks:
        options.thinking = {"type": "disabled"}
    return options


def _connect(options: ClaudeAgentOptions, tools: Tools, offered: list[Any]) -> None:
    options.mcp_servers = {"gate": create_sdk_mcp_server("gate", tools=offered)}
    options.allowed_tools = [f"mcp__gate__{tool.name}" for tool in offered]
    reminders = [functools.partial(tools.after_compaction, n) for n in range(prompts.TASK_PARTS)]
    # The SDK's types lack the last two events, which the CLI has.
    hooks: Any = {
        "PreToolUse": [HookMatcher("Edit|Write", [tools.before_edit], _HOOK_SECONDS)],
        "PostToolBatch": [HookMatcher(None, [tools.after_batch], _HOOK_SECONDS)],
        "SessionStart": [HookMatcher("compact", [*reminders])],
    }
    options.hooks = hooks
