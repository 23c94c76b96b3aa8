"""Serves one page on loopback, and fetches it with a client that heeds the proxy variables."""

import asyncio
import urllib.request


async def answer(reader, writer):
    await reader.readuntil(b"\r\n\r\n")
    writer.write(b"HTTP/1.0 200 OK\r\n\r\nserved")
    writer.close()


async def main():
    server = await asyncio.start_server(answer, "127.0.0.1", 0)
    port = server.sockets[0].getsockname()[1]
    page = await asyncio.to_thread(urllib.request.urlopen, f"http://localhost:{port}/")
    print(page.read().decode())


asyncio.run(main())
