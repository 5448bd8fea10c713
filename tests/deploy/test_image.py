"""The Dockerfile's steps in a minimal Debian root, which has as little as the image's base."""

import os
import re
import shutil
import subprocess

import pytest

from tests.harness.fleet import ROOT

MIRROR = os.environ.get("TEST_DEBIAN_MIRROR")


@pytest.mark.slow
@pytest.mark.timeout(1200)
@pytest.mark.skipif(not MIRROR, reason="It needs root on Debian 12, debootstrap and TEST_DEBIAN_MIRROR.")
def test_the_image_draws_and_without_its_libraries_names_one(tmp_path):
    root, steps = tmp_path / "root", (ROOT / "deploy/Dockerfile").read_text().replace("\\\n", " ")
    build, final = (re.findall(r"^RUN (.*)", stage, re.MULTILINE) for stage in steps.split("\nFROM ")[1:])

    def inside(command, *options):
        env = {"PATH": "/opt/workyard/bin:/usr/sbin:/usr/bin", "HOME": "/tmp", "LANG": "C.UTF-8"}
        return subprocess.run(
            [shutil.which("chroot"), *options, root, "sh", "-c", command], env=env, capture_output=True, text=True
        )

    subprocess.run(["debootstrap", "--variant=minbase", "bookworm", root, MIRROR], check=True)
    subprocess.run(["mount", "-t", "proc", "proc", root / "proc"], check=True)
    try:
        (root / "dev/shm").chmod(0o1777)
        assert inside("apt-get install --yes --no-install-recommends python3").returncode == 0
        # The build stage runs outside the root, where there is a package index, but with the same Python.
        env = os.environ | {"UV_PROJECT_ENVIRONMENT": str(tmp_path / "built"), "UV_PYTHON": "/usr/bin/python3"}
        subprocess.run(build[-1].split(), cwd=ROOT, env=env, check=True)
        assert inside("python3 -m venv --without-pip /opt/workyard").returncode == 0
        shutil.copytree(tmp_path / "built/lib", root / "opt/workyard/lib", dirs_exist_ok=True)
        draw = "cd /tmp && python -m workyard run diagram 'Browser -> API' --out drawn"

        bare = inside(draw, "--userspec=10001:10001")
        assert bare.returncode != 0
        assert re.search(r"lib\S+\.so", bare.stdout + bare.stderr), bare.stderr
        for step in final:
            assert inside(step).returncode == 0, step
        drawn = inside(draw, "--userspec=10001:10001")
        assert drawn.returncode == 0, drawn.stderr
        assert b">Browser<" in next((root / "tmp/drawn").rglob("*.drawio.svg")).read_bytes()
    finally:
        subprocess.run(["umount", root / "proc"], check=True)
