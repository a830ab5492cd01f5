"""What is built for release."""

import os
import re
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """With neither --sdist nor --wheel, `build` makes the wheel from the sdist."""
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, CHECKOUT], check=True)
    (built,) = folder.glob("*.whl")
    return built


def test_the_wheel_holds_only_the_package_with_its_migrations_templates_and_examples(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}

    def in_checkout(*patterns):
        return {path.relative_to(CHECKOUT).as_posix() for pattern in patterns for path in CHECKOUT.glob(pattern)}

    bundled = in_checkout("migrations/*.sql", "admin_ui/**/*.*", "config/**/*.*")
    bundled -= in_checkout("config/compose/**/*.*")
    assert names == in_checkout("gateway/**/*.py") | {f"gateway/_bundled/{name}" for name in bundled}


async def test_the_installed_wheel_runs_the_demo_without_the_checkout(wheel, host):
    site = host.folder / "site"
    install = ["install", "--no-deps", "--no-index", "--no-compile", "--target", site, wheel]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    # With -S, Python reads no .pth file, so the libraries are found and the editable checkout is not.
    host.command = (sys.executable, "-S", site / "bin" / "remit")
    host.environment["PYTHONPATH"] = os.pathsep.join([str(site), sysconfig.get_path("purelib")])

    demo = host.start("demo")
    url = (await demo.printed(r"Sign in at +(\S+)\n"))[1]
    await demo.printed("200 allow")

    for path, expected in [("sign-in", "<h1>Sign in</h1>"), ("static/remit.css", "color-scheme")]:
        async with host.http.get(url + path) as reply:
            assert expected in await reply.text()
    assert await demo.stop() == 0


def test_the_image_has_the_projects_python():
    stages = re.findall(r"^FROM python:([\d.]+)", (CHECKOUT / "Dockerfile").read_text(), re.MULTILINE)
    assert stages == [(CHECKOUT / ".python-version").read_text().strip()] * 2
