"""Each way to install gives a `placewise` that serves the demo from another folder."""

import re
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import grimp
import httpx
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from dashboard import __version__
from tests.support.programs import require
from tests.support.team import Team

ROOT = Path(__file__).resolve().parents[2]
PACKAGES = {"cluster", "scheduler", "dashboard"}


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def wheel(tmp_path):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT)  # by way of the sdist
    [built] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(built) as archive:
        top = {name.partition("/")[0] for name in archive.namelist() if ".dist-info/" not in name}
    assert top == PACKAGES
    return built


@pytest.fixture
def repository():
    """What is committed."""
    require("git")
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


def install(source, folder):
    """Into a new environment that borrows this one's libraries, but not its link to the checkout."""
    venv.create(folder)
    python = folder / "bin" / "python"
    packages = run(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").strip()
    Path(packages, "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    run(python, "-m", "pip", "install", "--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed", source)
    assert run(python, "-I", "-c", "import dashboard; print(dashboard.__file__)").startswith(packages)
    return folder / "bin" / "placewise"


@pytest.mark.parametrize("source", ["wheel", "repository"])
def test_an_installed_placewise_serves_the_demo(request, source, tmp_path):
    with Team(tmp_path) as team:
        team.command = [install(request.getfixturevalue(source), tmp_path / "environment")]
        server = team.server("--demo")
        assert server.get("/v1/stuck?remedies=false")["Causes"]
        team.environment["NOMAD_ADDR"] = server.url
        assert "10240 MB of memory" in team.run("why", "checkout").stdout
        assert "would not survive" in team.run("study", "survival", "--by", "${meta.zone}").stdout
        with httpx.Client(base_url=server.url, trust_env=False, timeout=60) as browser:
            team.sign_in(browser, server)
            for url in ("/", "/jobs", "/admin/", "/admin/cluster/node/add/", "/api"):
                files = re.findall(r'"(/static/[^"]+)"', browser.get(url).raise_for_status().text)
                assert {browser.get(file).status_code for file in files} == {200}, url


def test_a_checkout_runs_without_being_installed(tmp_path):
    libraries = tmp_path / "libraries"
    libraries.mkdir()
    for library in Path(sysconfig.get_path("purelib")).iterdir():
        if "placewise" not in library.name:
            (libraries / library.name).symlink_to(library)
    with Team(tmp_path, PYTHONPATH=str(libraries)) as team:
        team.command = [sys.executable, "-S", ROOT / "manage.py"]
        assert team.run("--version").stdout == f"{__version__}\n"
        assert team.server().get("/v1/openapi.json")["info"]["version"] == __version__


def test_every_library_that_is_imported_is_a_dependency():
    """The installations above can't show this, because they borrow the development tools too."""
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    names = {canonicalize_name(Requirement(one).name) for one in declared}
    graph = grimp.build_graph(*PACKAGES, include_external_packages=True, cache_dir=None)
    imported = {module.partition(".")[0] for module in graph.modules} - PACKAGES - sys.stdlib_module_names
    sources = packages_distributions()
    assert {one for one in imported if not names & set(map(canonicalize_name, sources[one]))} == set()
