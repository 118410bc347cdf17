"""A worker: it holds one role's conversations, and does what the supervisor orders."""

import itertools
import math

import trio
from claude_agent_sdk import AssistantMessage, ClaudeSDKClient, ResultMessage, TextBlock

from agents import messages
from agents.messages import Order, Prompt, Report, Role, ShellCall, ShellResult, TurnEnd, Warm
from agents.options import options_for
from agents.prompts import prompt_for


async def serve(role: Role, control_socket: str) -> None:
    """Runs until the jail is killed. Any failure ends the process, which the supervisor sees."""
    channel = messages.to_supervisor(await trio.open_unix_socket(control_socket))
    async with trio.open_nursery() as nursery:
        worker = _Worker(role, channel, nursery)
        while True:
            worker.obey(await channel.receive())


class _Worker:
    def __init__(
        self, role: Role, channel: messages.Channel[Report, Order], nursery: trio.Nursery
    ) -> None:
        self._role = role
        self._channel = channel
        self._nursery = nursery
        self._conversations: dict[str, trio.MemorySendChannel[str]] = {}  # By model.
        self._shell_calls: dict[int, trio.MemorySendChannel[str]] = {}
        self._numbers = itertools.count()

    def obey(self, order: Order) -> None:
        if isinstance(order, Warm):
            self._conversation(order.model)
        elif not isinstance(order, ShellResult):
            self._prompt(order)
        elif waiting := self._shell_calls.pop(order.number, None):
            waiting.send_nowait(order.text)

    def _prompt(self, order: Prompt) -> None:
        self._conversation(order.model).send_nowait(prompt_for(order))
        if self._role != "fixer":  # The others start afresh each time.
            self._conversations.pop(order.model).close()

    def _conversation(self, model: str) -> trio.MemorySendChannel[str]:
        if model not in self._conversations:
            self._conversations[model], prompts = trio.open_memory_channel[str](math.inf)
            self._nursery.start_soon(self._converse, model, prompts)
        return self._conversations[model]

    async def _converse(self, model: str, prompts: trio.MemoryReceiveChannel[str]) -> None:
        async with ClaudeSDKClient(options_for(self._role, model, self._shell)) as client:
            async for prompt in prompts:
                await client.query(prompt)
                await self._channel.send(await _turn_end(client))

    async def _shell(self, command: str) -> str:
        number = next(self._numbers)
        self._shell_calls[number], result = trio.open_memory_channel[str](1)
        with trio.CancelScope(shield=True):  # Half a frame would end the worker.
            await self._channel.send(ShellCall(number=number, command=command))
        return await result.receive()


async def _turn_end(client: ClaudeSDKClient) -> TurnEnd:
    text, result = "", None
    async for message in client.receive_response():
        if isinstance(message, AssistantMessage) and message.error is None:
            said = [block.text for block in message.content if isinstance(block, TextBlock)]
            text = "\n".join(said) or text
        elif isinstance(message, ResultMessage):
            result = message
    if result is None:
        raise RuntimeError("Claude Code ended in the middle of a turn")
    if result.subtype == "error_max_turns":
        return TurnEnd(stop="turns", text=text)
    if result.is_error:  # A failed API call has the subtype "success" too.
        error = result.result or "; ".join(result.errors or [result.subtype])
        return TurnEnd(stop="error", text=text, error=error)
    return TurnEnd(stop="done", text=text, output=result.structured_output)
