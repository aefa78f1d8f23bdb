"""A loopback server whose queue is that of the theory: `python one_queue.py PORT SECONDS [HABIT]`.

It serves one request at a time, in order, and each takes exactly SECONDS. A request's end is fixed
when it arrives, so the time that Python takes does not add up. With the habit `stalls`, it serves
nothing for one second in ten. With `refuses`, it answers 503 when two are waiting. With `hangs` or
`dies`, it does that once four are waiting.
"""

import asyncio
import os
import sys
import time

PORT, SERVICE, HABIT = int(sys.argv[1]), float(sys.argv[2]), "".join(sys.argv[3:])
free_at = 0.0


async def serve(reader, writer):
    global free_at
    try:
        while request := await reader.readuntil(b"\r\n\r\n"):
            start, status = max(now := time.monotonic(), free_at), b"200 OK"
            waiting = (start - now) / (SERVICE or 1)
            if HABIT == "stalls" and (phase := (start + PORT / 100) % 10) < 1:
                start += 1 - phase  # Servers that woke together would fight for the cores.
            if HABIT == "dies" and waiting > 4:
                os._exit(1)
            if HABIT == "refuses" and waiting > 2:
                status = b"503 Service Unavailable"
            else:
                free_at = start + (3600 if HABIT == "hangs" and waiting > 4 else SERVICE)
                await asyncio.sleep(free_at - now - 0.002)  # Its timers come up to 1 ms late.
                time.sleep(max(min(start + SERVICE - time.monotonic(), 0.002), 0))
            writer.write(b"HTTP/1.1 %s\r\nContent-Length: 2\r\n\r\nok" % status)
            if b"Connection: close" in request:
                break
    except (asyncio.IncompleteReadError, ConnectionError):
        pass
    writer.close()


async def main():
    await (await asyncio.start_server(serve, "127.0.0.1", PORT, backlog=2048)).serve_forever()


asyncio.run(main())
