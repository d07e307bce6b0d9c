import tomllib
from pathlib import Path

import pytest

from daxpy.setting_values import SettingsError
from daxpy.settings import load, show


@pytest.fixture
def from_file(tmp_path):
    def read(text, environment=None, flags=None, encoding="utf-8"):
        file = tmp_path / "daxpy.toml"
        file.write_bytes(text.encode(encoding))
        return load(file, environment or {}, flags or {})

    return read


def test_a_flag_beats_the_environment_which_beats_the_file(from_file):
    text = "[server]\nport = 1\n[cache]\nitem_ttl = 1\nquery_ttl = 1"
    environment = {"DAXPY_SERVER__PORT": "2", "DAXPY_CACHE__ITEM_TTL": "2.5", "DAXPY_OTHER": "x"}
    settings = from_file(text, environment, {"server": {"port": 3}})
    assert (settings.server.port, settings.cache.item_ttl, settings.cache.query_ttl) == (3, 2.5, 1)


def test_the_environment_reaches_lists_and_tables():
    environment = {
        "DAXPY_STORE__REGIONS": "eu-west-1, us-east-1",
        "DAXPY_SERVER__ALLOWED_HOSTS": '["db.example"]',
        "DAXPY_CACHE__TABLES__Orders__ITEM_TTL": "30",
        "DAXPY_STORE__MEMORY": "true",
    }
    settings = load(None, environment, {})
    assert settings.store.regions == ("eu-west-1", "us-east-1")
    assert settings.server.allowed_hosts == ("db.example",)
    assert settings.store.memory is True
    assert [settings.cache.for_table(name).item_ttl for name in ("Orders", "orders")] == [30, 300]


@pytest.mark.parametrize(
    ("written", "size"),
    [('"64MB"', 64 << 20), ('"1.5 GiB"', 3 << 29), ('"512k"', 512 << 10), ("1000", 1000)],
)
def test_sizes(from_file, written, size):
    assert from_file(f"[cache]\nitem_memory = {written}").cache.item_memory == size


def test_every_size_may_have_a_unit(from_file):
    limits = from_file('[http]\nhead_size = "8KB"\nbody_size = "1MB"\nbuffered_size = "1GB"').http
    assert (limits.head_size, limits.body_size, limits.buffered_size) == (8 << 10, 1 << 20, 1 << 30)


def test_a_tilde_is_read_as_a_shell_reads_it(from_file, tmp_path):
    store = from_file('[store]\ndata = "~/db"\nseed = "~no-such-user"').store
    assert (store.data, store.seed) == (Path.home() / "db", tmp_path / "~no-such-user")


def test_a_path_is_relative_to_where_it_was_written(from_file, tmp_path):
    settings = from_file('[store]\ndata = "db"', {"DAXPY_STORE__SEED": "seed"})
    assert (settings.store.data, settings.store.seed) == (tmp_path / "db", Path.cwd() / "seed")


def test_a_file_saved_on_windows(from_file):
    assert from_file("[server]\r\nport = 1\r\n", encoding="utf-8-sig").server.port == 1
    with pytest.raises(SettingsError, match="not UTF-8 text"):
        from_file("[server]\r\nport = 1\r\n", encoding="utf-16")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "[cache]\nitem_tll = 1",
            "unknown setting 'cache.item_tll': did you mean 'cache.item_ttl'?",
        ),
        ("[cahce]", "unknown setting 'cahce': did you mean 'cache'?"),
        ("port = 1", "unknown setting 'port': did you mean 'server.port'?"),
        ("[cache.tables.orders]\nitemttl = 1", "did you mean 'cache.tables.orders.item_ttl'?"),
        ("[cache]\nitem_ttl = -1", "cache.item_ttl: Expected `float` >= 0"),
        ("[cache]\nitem_ttl = nan", "cache.item_ttl: Expected `float` >= 0"),
        ('[cache]\nitem_ttl = "5m"', "cache.item_ttl: Expected `float`, got `str`"),
        ('[cache]\nitem_memory = "lots"', "cache.item_memory: 'lots' is not a size"),
        pytest.param(f'[cache]\nitem_memory = "{"9" * 400}"', "is not a size", id="overflow"),
        ("[store]\ndata = 5", "store.data: Expected a path"),
        ('[store]\ndata = ""', "store.data is empty"),
        ("[server]\nport =\u00a01", "(at line 2, column 7)"),
        ("[server]\nport =", "is not valid TOML: Invalid value"),
        ('[server]\nhost = "0.0.0.0"', "set auth.keys, or pass --allow-anonymous"),
    ],
)
def test_a_mistake_is_named(from_file, text, message):
    with pytest.raises(SettingsError) as raised:
        from_file(text)
    assert message in str(raised.value)
    assert "\n" not in str(raised.value)


def test_a_mistake_in_the_environment_names_the_variable():
    with pytest.raises(SettingsError, match=r"DAXPY_SERVER__PROT: .* did you mean 'server.port'"):
        load(None, {"DAXPY_SERVER__PROT": "1"}, {})


def test_what_is_shown_can_be_read_back(from_file):
    settings = from_file('[store]\ndata = "db"\n[cache.tables."my.table"]\nitem_ttl = 30')
    assert tomllib.loads(show(settings))["cache"]["tables"] == {"my.table": {"item_ttl": 30}}
    assert from_file(show(settings)) == settings


def test_the_store_is_not_shown_where_there_is_none(from_file):
    settings = from_file('[upstream]\nurl = "aws"')
    assert "store" not in tomllib.loads(show(settings))
    assert from_file(show(settings)) == settings


def test_a_variable_with_one_underscore_for_two_is_refused():
    with pytest.raises(SettingsError, match="did you mean DAXPY_STORE__KEY_FILE"):
        load(None, {"DAXPY_STORE_KEY_FILE": "key"}, {})
    assert load(None, {"DAXPY_PORT": "tcp://127.0.0.1:1"}, {}).server.port == 8000
