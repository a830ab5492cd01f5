"""`remit backup` and `remit restore`."""

import asyncio
import json
import zipfile
from contextlib import asynccontextmanager

import pytest

from gateway.catalogue.load import load
from gateway.control import backups
from gateway.store import backup_file, migrate, snapshots
from gateway.store.database import DatabaseProblem
from gateway.store.seal_files import Keys
from tests.support.clients import PASSWORD
from tests.support.postgres import connected
from tests.support.processes import Host
from tests.support.seals import Audit
from tests.support.stack import ADMIN_EMAIL
from tests.support.visitor import Visitor

SIGN_IN = {"email": ADMIN_EMAIL, "password": PASSWORD}
# Whoever adds a table says here whether a restore must take back what it holds: see `store/withdrawal.py`.
WITHDRAWN_FROM = "approvals challenges credentials keys outbox passkeys people rounds sessions workloads"
LEFT_AS_SAVED = """
    activity archived_months declared_tools directory_groups directory_members directory_profiles identities networks
    letters organizations password_guesses pins redirects roles seals signal_cursors signals stored_requests trail
    used_forms uses
"""
GUARDS = """
    SELECT relname, relforcerowsecurity, ARRAY(SELECT tgname || tgenabled::text FROM pg_trigger
                                               WHERE tgrelid = c.oid AND NOT tgisinternal ORDER BY 1)
    FROM pg_class c WHERE relnamespace = 'remit'::regnamespace AND relkind IN ('r', 'p') ORDER BY 1
"""


@pytest.fixture
async def elsewhere(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    async with Host.opened(tmp_path / "elsewhere") as host:
        yield host


@pytest.fixture
def file(tmp_path):
    return str(tmp_path / "backup.zip")


@pytest.fixture
async def saved(host, remit, agent, file):
    """A backup of the gateway in the test's own process, which is still serving."""
    host.write(database_url=remit.database_url)
    (await host.run("backup", file)).ok()
    return file


async def rows_of(url, query):
    async with connected(url) as connection:
        return [tuple(row) for row in await connection.fetch(query)]


async def require_intact(host, serving, token):
    host.environment |= {"REMIT_URL": serving.admin_url, "REMIT_TOKEN": token}
    assert json.loads((await host.run("trail", "verify", "--json")).ok())["intact"]
    assert serving.process.events("seal_fault") == []


async def restores_in_trail(host):
    records = map(json.loads, (await host.run("trail", "export")).ok().splitlines())
    return [record["detail"] for record in records if record.get("reason") == "backup_restored"]


@asynccontextmanager
async def calling(agent):
    async def call():
        while not done:
            (await agent.get("/crm/contacts/7")).ok()

    done, calls = False, asyncio.create_task(call())
    yield
    done = True
    await calls


async def test_a_backup_under_load_restores_verifies_and_serves_but_none_of_its_authority(host, elsewhere, crm, file):
    host.write(crm)
    token = await host.found()
    serving = await host.serve()
    admin = serving.person(token)
    agent, leaver = await admin.agent(), await admin.add_person("crm:read")
    launcher = (await admin.present("POST", f"{agent.path}/launcher-keys")).ok()["token"]
    await admin.approve(await agent.delete("/crm/contacts/7"))
    await (visitor := Visitor(serving)).sign_in()
    async with calling(agent):
        assert json.loads((await host.run("backup", file, "--json")).ok())["at_rest"] is False
    (await agent.delete("/crm/contacts/7")).ok()
    (await admin.delete(f"/users/{leaver.id}")).ok()
    assert await serving.process.stop() == 0
    assert (host.folder / file).stat().st_mode & 0o777 == 0o600

    elsewhere.write(crm)
    said = (await elsewhere.run("restore", file)).ok()
    restoring = await elsewhere.run(
        "restore-admin", "--email", ADMIN_EMAIL, "--password-stdin", "--json", stdin=PASSWORD
    )
    serving = await elsewhere.serve()
    admin, agent = serving.person(json.loads(restoring.ok())["token"]), agent.through(serving)

    assert "1 open approvals voided" in said
    assert (await agent.get("/crm/contacts/7")).refusal == (401, "credential_revoked")
    assert (await admin.holding(launcher).post(f"{agent.path}/credentials", {})).status == 401
    assert (await admin.holding(leaver.token).get("/me")).status == 401
    assert (await admin.holding(None).post("/tokens", {"email": leaver.email, "password": PASSWORD})).status == 401
    assert not await Visitor(serving, visitor.cookie).is_signed_in()
    assert (await admin.get(agent.path)).ok()["quarantined"]
    await (visitor := Visitor(serving)).sign_in()
    assert "Restored from a backup of" in (await visitor.get(agent.path)).body.decode()

    (await admin.present("POST", f"{agent.path}/quarantine/lift")).ok()
    agent = await admin.mint(agent)
    (await agent.get("/crm/contacts/7")).ok()
    assert (await agent.delete("/crm/contacts/7")).status == 428
    await require_intact(elsewhere, serving, admin.token)
    (restore,) = await restores_in_trail(elsewhere)
    assert (restore["kept"], restore["withdrawn"]["agents"]) == ("nothing", 1)
    for name in ("seal.key", *(path.name for path in host.state_dir.glob("keys/*.pub"))):
        assert (elsewhere.state_dir / "keys" / name).read_bytes() == (host.state_dir / "keys" / name).read_bytes()


async def test_a_move_from_the_embedded_database_to_a_weak_owners_loses_nothing(host, crm, file, database_of):
    host.write(crm)
    token = await host.found()
    serving = await host.serve()
    agent = await serving.person(token).agent()
    await serving.person(token).approve(await agent.delete("/crm/contacts/7"))
    assert await serving.process.stop() == 0
    (await host.run("backup", file)).ok()

    async with await database_of("CREATEROLE") as owner_url:
        host.write(crm, owner_url)
        assert "Nothing was withdrawn" in (await host.run("restore", file, "--move")).ok()
        # Such an owner is bound by row-level security, and must still get every row.
        (await host.run("backup", "again.zip")).ok()
        with zipfile.ZipFile(file) as first, zipfile.ZipFile(host.folder / "again.zip") as second:
            changed = [name for name in first.namelist() if _lines(first, name) != _lines(second, name)]
            assert sorted(changed) == ["manifest.json", "tables/trail"]
            assert len(_lines(second, "tables/trail") ^ _lines(first, "tables/trail")) == 1

        host.write(crm, (await host.run("migrate", "--show-service-url")).ok().strip())
        assert "needs the schema's owner" in (await host.run("backup", "weak.zip")).complaint()
        serving = await host.serve()

        assert [(await agent.through(serving).delete("/crm/contacts/7")).status for _ in range(2)] == [200, 428]
        await require_intact(host, serving, token)
        assert await serving.process.stop() == 0

        await rows_of(owner_url, "DROP POLICY owner ON remit.people")
        with pytest.raises(DatabaseProblem, match="hides people"), backup_file.writing(host.folder / "blind") as blind:
            await snapshots.take(owner_url, blind.rows)
    assert sorted(path.name for path in host.folder.iterdir()) == [".remit", "again.zip", "backup.zip", "remit.yaml"]


def _lines(archive, name):
    return set(archive.read(name).splitlines())


async def test_old_months_come_back_guarded_and_passwords_only_if_asked(
    host, remit, elsewhere, file, empty_database_url
):
    await remit.sql("SELECT add_trail_month('2020-03-15Z')")
    await remit.sql("""
        INSERT INTO trail (organization_id, id, at, kind, detail)
        SELECT id, new_id('2020-03-15Z'), '2020-03-15Z', 'event', E'{"a":\\t1.10}' FROM organizations
    """)
    other = await remit.found("other")
    host.write(database_url=remit.database_url)
    (await host.run("backup", file)).ok()
    elsewhere.write(database_url=empty_database_url)

    restored = json.loads((await elsewhere.run("restore", file, "--keep-passwords", "--json")).ok())

    assert (restored["organizations"], restored["withdrawn"]["keys"]) == (["default", "other"], 2)
    for query in (GUARDS, "SELECT * FROM remit.trail_2020_03", "SELECT * FROM remit.people ORDER BY id"):
        assert await rows_of(empty_database_url, query) == await rows_of(remit.database_url, query)
    serving = await elsewhere.serve()
    assert (await serving.person(other.token).get("/me")).status == 401
    (await serving.person(None).post("/tokens", SIGN_IN)).ok()


async def test_the_kept_seal_is_never_newer_than_the_rows(remit, tmp_path, file, monkeypatch):
    audit, take = Audit(remit, tmp_path), snapshots.take

    async def take_and_seal(*arguments):
        snapshot = await take(*arguments)
        await audit.write()
        return snapshot

    await audit.write()
    monkeypatch.setattr(snapshots, "take", take_and_seal)
    with backup_file.writing(tmp_path / file) as saved:
        snapshot = await backups.back_up(load(remit.file).settings, remit.database_url, saved)

    with backup_file.reading(tmp_path / file) as saved:
        (kept,) = (content for name, content in saved.files("seals").items() if name.endswith(".json"))
    assert json.loads(kept)["body"]["number"] <= snapshot.tables["seals"].rows


async def test_a_backup_from_before_an_upgrade_restores_after_it(postgres, empty_database_url, tmp_path):
    *earlier, _ = names = sorted(file.stem for file in migrate.MIGRATIONS.glob("*.sql"))
    async with connected(empty_database_url) as old, old.transaction():
        await migrate.apply(old, only=earlier)
    with backup_file.writing(tmp_path / "old.zip") as saved:
        snapshot = await snapshots.take(empty_database_url, saved.rows)

    assert snapshot.migrations == earlier
    async with postgres.database(template="template0") as url:
        with backup_file.reading(tmp_path / "old.zip") as saved:
            async with snapshots.loading(url, snapshot, saved.rows) as tx:
                assert await migrate.applied(tx) == names


async def test_every_table_that_the_migrations_make_is_saved_and_has_its_fate_in_a_restore(database_url, tmp_path):
    holding_rows = """
        SELECT DISTINCT coalesce(pg_partition_root(oid), oid::regclass)::text FROM pg_class
        WHERE relkind IN ('r', 'p', 'm', 'f') AND relnamespace::regnamespace::text !~ '^(pg_|information_schema$)'
    """
    partitioned = "SELECT partrelid::regclass::text FROM pg_partitioned_table"
    with backup_file.writing(tmp_path / "backup.zip") as saved:
        tables = (await snapshots.take(database_url, saved.rows)).tables

    made = {name.removeprefix("remit.") for (name,) in await rows_of(database_url, holding_rows)}
    assert made - tables.keys() == {"migrations", "service_login"}
    assert tables.keys() == {*WITHDRAWN_FROM.split(), *LEFT_AS_SAVED.split()}
    # A restore would add to rows that a migration made, and it makes no partitions but the trail's.
    assert [name for name, table in tables.items() if table.rows] == []
    assert await rows_of(database_url, partitioned) == [("remit.trail",)]


async def test_a_table_that_no_migration_made_is_saved_and_never_dropped_in_silence(
    database_url, empty_database_url, tmp_path
):
    await rows_of(database_url, "CREATE TABLE remit.notes AS SELECT 'kept' AS note")
    with backup_file.writing(tmp_path / "backup.zip") as saved:
        snapshot = await snapshots.take(database_url, saved.rows)

    with backup_file.reading(tmp_path / "backup.zip") as saved:
        assert saved.rows("notes").read() == b"kept\n"
        with pytest.raises(DatabaseProblem, match=r"differ in the tables \['notes'\]"):
            async with snapshots.loading(empty_database_url, snapshot, saved.rows):
                pass


@pytest.mark.parametrize(
    ("name", "size"),
    [("keys/../out.key", 1), ("keys//out.key", 1), ("seals/a/b.id", 1), ("keys/more.yaml", 1), ("keys/a.key", 2**21)],
)
def test_a_backup_chooses_no_path_no_other_kind_of_file_and_no_great_size(tmp_path, name, size):
    with zipfile.ZipFile(tmp_path / "odd.zip", "w") as odd:
        odd.writestr(name, b"0" * size)

    with pytest.raises(DatabaseProblem, match="is damaged"), backup_file.reading(tmp_path / "odd.zip") as saved:
        saved.files(name.partition("/")[0])


def test_a_backup_without_its_signing_key_is_refused(tmp_path):
    with pytest.raises(DatabaseProblem, match="no signing key"):
        Keys(tmp_path).require_room_for({})


async def test_nothing_is_overwritten_and_a_refused_restore_leaves_nothing(
    host, elsewhere, saved, remit, empty_database_url
):
    async def refusal(*arguments):
        return (await elsewhere.run("restore", *arguments)).complaint()

    assert "a backup overwrites nothing" in (await host.run("backup", saved)).complaint()
    elsewhere.write(database_url=remit.database_url)
    assert "already holds Remit's schema" in await refusal(saved)

    elsewhere.write(database_url=empty_database_url)
    assert "A gateway was running" in await refusal(saved, "--move")
    with zipfile.ZipFile(saved) as whole:
        entry, manifest = whole.getinfo("tables/trail"), whole.read("manifest.json")
        with zipfile.ZipFile(elsewhere.folder / "newer.zip", "w") as newer:
            newer.writestr("manifest.json", manifest.replace(b"0001_", b"9999_"))
    assert "newer version of Remit" in await refusal("newer.zip")
    damaged = bytearray((host.folder / saved).read_bytes())
    damaged[entry.header_offset + entry.compress_size // 2] ^= 1
    (elsewhere.folder / "damaged.zip").write_bytes(damaged)
    assert "is damaged" in await refusal("damaged.zip")
    assert await rows_of(empty_database_url, "SELECT FROM pg_namespace WHERE nspname = 'remit'") == []
    assert not elsewhere.state_dir.exists()

    (elsewhere.state_dir / "seals").mkdir(parents=True)
    (elsewhere.state_dir / "seals/default.id").write_text("another")
    assert "default.id is not the backup's" in await refusal(saved)
    (await elsewhere.run("trail", "rotate-key")).ok()
    assert "holds other keys" in await refusal(saved)


async def test_a_key_that_was_rotated_after_the_backup_stays(host, elsewhere, saved, empty_database_url):
    (await host.run("trail", "rotate-key")).ok()
    rotated = (host.state_dir / "keys/seal.key").read_bytes()
    elsewhere.write(f"keys_dir: {host.state_dir / 'keys'}", empty_database_url)

    (await elsewhere.run("restore", saved)).ok()

    assert (host.state_dir / "keys/seal.key").read_bytes() == rotated
