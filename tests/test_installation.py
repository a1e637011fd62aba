"""The built wheel, outside the checkout: on its own, and inside another Django project."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import httpx
import pytest

from tests.support.needs import require
from tests.support.server import Server

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The `bin` folder of an environment that has the wheel, and borrows only its dependencies."""
    uv = require(shutil.which("uv") or shutil.which("uv", path=ROOT / ".tools" / "bin"), "uv")
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run([uv, "build", "-q", "--wheel", "--out-dir", folder], cwd=ROOT, check=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "env"], check=True)
    python = folder / "env" / "bin" / "python"
    subprocess.run([uv, "pip", "install", "-q", "--no-deps", "-p", python, *folder.glob("*.whl")], check=True)
    (packages,) = folder.glob("env/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return python.parent


def test_the_wheel_serves_its_api_pages_and_assets(installed, tmp_path):
    with Server(tmp_path / "home", program=str(installed / "jevmemory")) as server:
        agent = server.agent(server.printed("API key"))
        assert agent.remember("I am allergic to walnuts.")["stored"]
        assert agent.selected("Which nuts should I avoid?") == ["I am allergic to walnuts."]

        for path in ("/login/", "/api/v1/docs"):
            assets = re.findall(r'(?:src|href)="([^"]+\.(?:js|css))', httpx.get(server.url + path).text)
            assert assets
            assert all(httpx.get(server.url + asset).is_success for asset in assets)


def test_the_app_works_inside_another_project(installed, tmp_path):
    project = ROOT / "tests" / "host_project"
    example = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "django.md").read_text(), re.DOTALL)[-1]
    env = os.environ | {"DJANGO_SETTINGS_MODULE": "host_settings", "HOST_DATABASE": str(tmp_path / "db")}

    def django(*arguments):
        command = [installed / "python", "-m", "django", *arguments]
        done = subprocess.run(command, cwd=project, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    django("migrate", "--run-syncdb")
    printed = django("shell", "--no-imports", "-c", example + (project / "exercise.py").read_text())
    assert printed.splitlines()[-2:] == ["- I am allergic to walnuts.", "exercised"]
