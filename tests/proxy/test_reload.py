"""`Proxy.reload`: new keys, policies, certificates and cache settings, on open connections too."""

import ssl

import pytest
import trio
import trustme

from daxpy.settings import SettingsError
from tests.support.admin import KEY, get, table_with_item
from tests.support.server import proxy_and_client, settings_of
from tests.support.signed import Signer, allow, key_settings

READ = {"TableName": "things", "Key": KEY}

pytestmark = pytest.mark.one_process("it reloads this process alone; workers' tests use SIGHUP")


async def test_keys_and_policies_take_effect_on_cached_replies(tmp_path):
    def keys(**policies):
        return {"keys": key_settings(tmp_path, **policies)}

    reads = [allow("GetItem")]
    async with proxy_and_client(auth=keys(app=reads, gone=reads)) as (proxy, client):
        root, app, gone, new = (
            Signer(client.pool, proxy.url, key) for key in ("root", "app", "gone", "new")
        )
        await table_with_item(root)
        for signer in (app, gone):
            await signer.warm("GetItem", **READ)
        assert await new.code("GetItem", **READ) == "UnrecognizedClientException"
        proxy.reload(settings_of(auth=keys(app=[allow("PutItem")], new=reads)))
        assert [await each.code("GetItem", **READ) for each in (app, gone, new)] == [
            "AccessDeniedException",
            "UnrecognizedClientException",
            "OK",
        ]


async def test_cache_settings_void_only_the_tables_that_they_concern():
    async with proxy_and_client() as (proxy, client):
        for name in ("things", "others"):
            await table_with_item(client, name)
            assert [await get(client, name) for _ in range(2)] == ["hit", "hit"]
        proxy.reload(settings_of(cache={"tables": {"things": {"item_ttl": 0}}}))
        assert [await get(client), await get(client, "others")] == ["bypass", "hit"]
        proxy.reload(settings_of(cache={"enabled": False}))
        await client.call("DeleteItem", **READ)
        assert await get(client, "others") == "bypass"
        proxy.reload(settings_of(cache={"item_memory": "1MB"}))
        assert [await client.read("GetItem", **READ) for _ in range(2)] == [
            ("miss", {}),
            ("hit", {}),
        ]
        assert proxy.tables.items.budget == 2**20


def certificate_files(stem):
    issued = trustme.CA().issue_cert("127.0.0.1")
    files = {"certificate": stem.with_suffix(".crt"), "key": stem.with_suffix(".key")}
    issued.cert_chain_pems[0].write_to_path(files["certificate"])
    issued.private_key_pem.write_to_path(files["key"])
    return files


async def test_a_new_certificate_is_served_and_a_bad_one_changes_nothing(tmp_path):
    def served():
        pem = ssl.get_server_certificate(("127.0.0.1", int(proxy.url.rpartition(":")[2])))
        return next(each for each in (old, new) if pem in each["certificate"].read_text())

    old, new = (certificate_files(tmp_path / name) for name in ("old", "new"))
    async with proxy_and_client(tls=old) as (proxy, _):
        with pytest.raises(SettingsError, match="its own private key"):
            proxy.reload(settings_of(tls=new | {"key": old["key"]}, cache={"item_ttl": 1}))
        assert await trio.to_thread.run_sync(served) is old
        assert proxy.tables.settings.item_ttl == 300
        proxy.reload(settings_of(tls=new))
        assert await trio.to_thread.run_sync(served) is new


KEYS = {"auth": {"keys": [{"id": "root", "secret": "s", "policy": "admin"}]}}


async def test_a_sidecar_that_trusts_its_own_credentials_takes_a_restart_to_have_keys():
    """Workers that started without keys do not ask the owner to enforce policies."""
    async with proxy_and_client() as (upstream, _):
        sidecar = {"upstream": {"url": upstream.url}, "server": {"allow_anonymous": False}}
        async with proxy_and_client(**sidecar) as (proxy, _):
            with pytest.raises(SettingsError, match="adding the first key"):
                proxy.reload(settings_of(**sidecar, **KEYS))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, KEYS),
        (KEYS, {}),
        ({"cache": {"enabled": False}}, {}),
        ({}, {"cache": {"tables": {"things": {"sole_writer": True}}}}),
    ],
)
async def test_what_cannot_be_done_safely_is_refused(before, after):
    async with proxy_and_client(**before) as (proxy, _):
        running = proxy.settings
        with pytest.raises(SettingsError, match="restart"):
            proxy.reload(settings_of(**after))
        assert proxy.settings is running


async def test_other_settings_are_named_as_needing_a_restart(caplog):
    async with proxy_and_client() as (proxy, _):
        proxy.reload(settings_of(server={"port": 1}, log={"requests": "all", "format": "json"}))
    assert caplog.messages == ["These settings take a restart to change: server.port, log.format"]


@pytest.mark.parametrize("name", ["ord*", "ab", "my table", "arn:aws:dynamodb:r:1:table/orders"])
def test_settings_that_can_match_no_table_are_refused(name):
    with pytest.raises(SettingsError, match="can match no table"):
        settings_of(cache={"tables": {name: {"item_ttl": 0}}})


async def test_settings_that_match_no_table_are_warned_of(caplog):
    async def warned_of(*names):
        with trio.fail_after(10):
            while len(caplog.records) < len(names):  # noqa: ASYNC110
                await trio.sleep(0.005)
        assert [record.args[0] for record in caplog.records] == list(names)

    def sections(misspelt):
        tables = {name: {"item_ttl": 0} for name in ("things", misspelt)}
        return {"upstream": {"url": upstream.url}, "cache": {"tables": tables}}

    async with proxy_and_client() as (upstream, direct):
        await table_with_item(direct)
        async with proxy_and_client(**sections("thigns")) as (proxy, _):
            await warned_of("thigns")
            proxy.reload(settings_of(**sections("Things")))
            await warned_of("thigns", "Things")
