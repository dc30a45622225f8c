import shutil

import pytest

from support.releases import Site


@pytest.fixture(scope="session")
def _prepared_site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"))
    site.approved("old")
    site.approved("new")
    site.fleet_file()
    return site.folder


@pytest.fixture
def site(_prepared_site, tmp_path):
    """`old` and `new` are approved for rollout."""
    return Site(shutil.copytree(_prepared_site, tmp_path / "site"))
