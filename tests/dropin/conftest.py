import pytest
from support import REPOSITORY, run


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """An installation that was staged under DESTDIR, so it is not where PREFIX said."""
    stage = tmp_path_factory.mktemp("stage")
    run("make", "install", f"DESTDIR={stage}", "PREFIX=/opt/recore", cwd=REPOSITORY)
    return stage / "opt/recore"
