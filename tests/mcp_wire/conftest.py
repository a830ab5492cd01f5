from contextlib import AsyncExitStack

import pytest

from tests.support.mcp_scene import FILES, Scene, over_http, placed
from tests.support.mcp_wire import ScriptedUpstream, tool


@pytest.fixture
async def serve():
    async with AsyncExitStack() as started:

        async def start(*eras, **options):
            server = await started.enter_async_context(ScriptedUpstream(*eras, **options).serving())
            server.lists["tools"] = [tool(name) for name in ("read", "write", "delete", "export", "uncatalogued")]
            return server

        yield start


@pytest.fixture
async def stage(serve, start_remit):
    """`keys` are further lines of the upstream's entry."""

    async def start(*eras, keys=(), catalogue=FILES, **options):
        server = await serve(*eras, **options)
        catalogue = placed(catalogue, *over_http(server), *keys)
        scene = Scene(await start_remit(catalogue), server, catalogue)
        scene.agent = await scene.new_agent()
        return scene

    return start
