import os

import hypothesis
import pytest

pytest_plugins = ["tests.support.server", "tests.support.store", "tests.support.tls"]

# No test may find real credentials, a real endpoint or the instance metadata service.
for name in [name for name in os.environ if name.startswith(("AWS_", "DAXPY_"))]:
    del os.environ[name]
os.environ.update(
    AWS_ACCESS_KEY_ID="test",
    AWS_SECRET_ACCESS_KEY="test",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
)

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run the fault and fuzz tests at length")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """pytest-trio replaces the skip of an async test by one with no reason. This restores it."""
    try:
        return (yield)
    except pytest.skip.Exception as skip:
        original = skip if skip.msg else skip.__context__ or skip
        while isinstance(original, BaseExceptionGroup):
            (original,) = original.exceptions
        raise original from None


@pytest.fixture(scope="session")
def long(request):
    return request.config.getoption("--long")


@pytest.fixture(autouse=True)
def quiet_disk(monkeypatch):
    """Whether a store in this process prefetches must not depend on the machine's page cache."""
    monkeypatch.setattr("daxstore.core.prefetcher.blocks_read", lambda: 0)
