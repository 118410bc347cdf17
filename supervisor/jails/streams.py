"""Moves bytes and HTTP messages between a jail's connection and a server's."""

import h11
import trio

BROKEN = (OSError, trio.BrokenResourceError, trio.ClosedResourceError, trio.TooSlowError)


async def next_event(http: h11.Connection, stream: trio.abc.Stream) -> object:
    while (event := http.next_event()) is h11.NEED_DATA:
        http.receive_data(bytes(await stream.receive_some()))
    return event


async def answer(client: trio.abc.Stream, status: str) -> None:
    """Send a reply of the proxy's own, such as "403 Not in allowed_hosts"."""
    head = f"HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
    await client.send_all(head.encode())


async def splice(client: trio.SocketStream, server: trio.SocketStream) -> None:
    """Relay in both directions until both have ended, and close `server`."""

    async def relay(source: trio.SocketStream, sink: trio.SocketStream) -> None:
        try:
            async for chunk in source:
                await sink.send_all(chunk)
            await sink.send_eof()
        except BROKEN:
            nursery.cancel_scope.cancel()

    with server.socket:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(relay, client, server)
            nursery.start_soon(relay, server, client)
