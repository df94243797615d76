import pytest
from host import Host
from receiver import Receiver


@pytest.fixture
def host():
    host = Host()
    yield host
    host.close()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and (host := item.funcargs.get("host")):
        report.sections += host.log_ends()
    return report


@pytest.fixture
def receiver():
    receiver = Receiver()
    yield receiver
    receiver.shutdown()
    receiver.server_close()
