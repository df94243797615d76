import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import Draftgate, draftgate_dev
from stand_in import Handler, serving


@pytest.fixture(scope="module")
def folder() -> Iterator[Path]:
    # Under root, Postgres runs as another user, who cannot enter pytest's own temporary folders.
    with tempfile.TemporaryDirectory(prefix="draftgate-") as name:
        Path(name).chmod(0o711)
        yield Path(name)


@pytest.fixture(scope="module")
def gate(folder: Path) -> Iterator[Draftgate]:
    with serving(Handler) as url:
        config = Path(__file__).with_name("draftgate.toml").read_text().replace("STAND_IN", url)
        with draftgate_dev(folder, config) as gate:
            yield gate
