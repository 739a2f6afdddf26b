"""Appends a turn for each line of input, and prints how many nanoseconds that took."""

import asyncio
import json
import sys
import time

from chatalog import Chatalog, exchange


async def main() -> None:
    async with Chatalog(sys.argv[1]) as store:
        session = (await store.create_session("local"))["session"]
        for line in sys.stdin:
            turn = exchange(*json.loads(line))
            start = time.perf_counter_ns()
            await store.append_turn(session, turn)
            print(time.perf_counter_ns() - start, flush=True)
        print(len((await store.read(session))["chats"][0]["turns"]))


asyncio.run(main())
