"""The PostgreSQL that the commands start for themselves. Each start costs seconds, so each test is a whole story."""

import os
import shutil
import signal

from tests.support.clients import eventually
from tests.support.processes import PATIENCE, is_running, postgres_pid, until


async def test_commands_share_one_private_server_and_the_last_to_leave_stops_it(host, crm):
    # No account but ours may enter, and the path is far too long for a socket.
    host.folder = host.folder / "private" / ("long, with 'odd' signs & spaces " * 6).strip()
    host.folder.parent.mkdir(mode=0o700)
    host.folder.mkdir(mode=0o700)
    host.write(crm)

    together = [host.start("migrate"), host.start("migrate")]
    assert sum("Applied" in said for said in [(await process.ended()).ok() for process in together]) == 1
    assert postgres_pid(host.state_dir) is None

    first = await host.serve()
    server = postgres_pid(host.state_dir)
    *_, tcp_address, _, _ = (host.state_dir / "postgres/data/postmaster.pid").read_text().splitlines()
    assert tcp_address == ""
    assert "listening on IP" not in (host.state_dir / "postgres.log").read_text()
    assert (host.state_dir / "postgres").stat().st_mode & 0o077 == 0

    token = await host.found()
    agent = await first.person(token).agent()
    second = await host.serve()
    assert await first.process.stop() == 0
    assert (await agent.through(second).get("/crm/contacts/7")).status == 200
    assert postgres_pid(host.state_dir) == server

    assert await second.process.stop() == 0
    assert postgres_pid(host.state_dir) is None
    await until(lambda: not is_running(server))


async def test_nothing_committed_is_lost_to_kill_9_of_the_gateway_the_server_or_both(host, crm):
    host.write(crm)
    serving = await host.serve()
    token = await host.found()
    agent = await serving.person(token).agent()
    allowed = []

    async def call():
        reply = await agent.through(serving).get("/crm/contacts/7")
        assert reply.status in (200, 503)
        return reply.status == 200 and reply

    async def still_works_and_remembers():
        allowed.append(await eventually(call, PATIENCE))

        async def trail():
            reply = await serving.person(token).get("/decisions?verdict=allow")
            return reply.status != 503 and reply.ok()["items"]

        assert {item["id"] for item in await eventually(trail)} >= {reply.decision_id for reply in allowed}

    async def kill_gateway():
        serving.process.signal(signal.SIGKILL)
        await serving.process.ended()

    async def kill_server():
        server = postgres_pid(host.state_dir)
        os.kill(server, signal.SIGKILL)
        await until(lambda: not is_running(server))
        return server

    await still_works_and_remembers()

    killed = await kill_server()
    await still_works_and_remembers()
    await until(lambda: postgres_pid(host.state_dir) not in (None, killed))

    await still_works_and_remembers()
    orphan = postgres_pid(host.state_dir)
    await kill_gateway()
    serving = await host.serve()
    await still_works_and_remembers()
    assert postgres_pid(host.state_dir) == orphan

    await kill_gateway()
    await kill_server()
    # As after a reboot, when the id in the file has gone to a process that is alive.
    pid_file = host.state_dir / "postgres/data/postmaster.pid"
    pid_file.write_text(pid_file.read_text().replace(str(orphan), str(os.getpid()), 1))
    serving = await host.serve()
    await still_works_and_remembers()

    assert await serving.process.stop() == 0
    assert postgres_pid(host.state_dir) is None


async def test_a_plain_copy_of_the_folder_is_a_backup(host):
    original, copy = host.folder / "original", host.folder / "copy"
    original.mkdir()
    host.folder = original
    host.write()
    token = await host.found()

    host.folder = shutil.copytree(original, copy)

    assert (await (await host.serve()).person(token).get("/me")).status == 200


async def test_a_state_directory_that_cannot_be_made_is_explained(host):
    host.write("state_dir: remit.yaml/state")

    assert "Set state_dir" in (await host.run("migrate")).complaint()
