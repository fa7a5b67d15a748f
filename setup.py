"""Puts the programs into the wheel, where pip installs them as they are, so that no Python starts before them.

They are built here with CMake, which takes further options from CMAKE_ARGS. Or packaging/package.sh has built them, and
names their folder in CARINA_STAGE and the systems that they run on in CARINA_PLATFORM.
"""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import sysconfig
from pathlib import Path

from setuptools import Command, setup

PROGRAMS = ["carina", "carina-vela"]
WORK = Path("build-wheel")
STAGE = os.environ.get("CARINA_STAGE")
VERSION = re.findall(r"project\(Carina VERSION (\S+)", Path("CMakeLists.txt").read_text(encoding="utf-8"))[0]


def build_with_cmake() -> Path:
    """Returns the folder whose `bin` holds the programs."""
    build, stage = "build-command-line", WORK / "stage"
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(os.cpu_count() or 1)
    configure = ["cmake", "--preset", "command-line", *shlex.split(os.environ.get("CMAKE_ARGS", ""))]
    try:
        subprocess.run(configure, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise SystemExit(
            f"Carina cannot be built from source here: {error}\n"
            "In a checkout, './dev setup' installs or names what is missing. See docs/installing.md."
        ) from error
    subprocess.run(["cmake", "--build", build, "--parallel", jobs], check=True)
    subprocess.run(["cmake", "--install", build, "--component", "programs", "--strip", "--prefix", stage], check=True)
    return stage


class BuildPrograms(Command):
    """Takes the place of `build_scripts`, which reads each script as text."""

    def initialize_options(self) -> None:
        self.build_dir: str | None = None
        self.build_lib: str | None = None

    def finalize_options(self) -> None:
        self.set_undefined_options("build", ("build_scripts", "build_dir"), ("build_lib", "build_lib"))

    def get_source_files(self) -> list[str]:
        return []

    def run(self) -> None:
        stage = Path(STAGE) if STAGE else build_with_cmake()
        folder = Path(str(self.build_dir))
        shutil.rmtree(folder, ignore_errors=True)  # It may hold another system's programs.
        folder.mkdir(parents=True)
        for program in (stage / "bin").iterdir():
            if program.stem in PROGRAMS:
                shutil.copy(program, folder)
        if STAGE:
            shutil.copy(stage / "THIRD-PARTY.txt", Path(str(self.build_lib), "carina"))


setup(
    version=VERSION,
    packages=["carina"],
    package_dir={"carina": "client/python/carina"},
    package_data={"carina": ["py.typed"]},
    scripts=PROGRAMS,
    cmdclass={"build_scripts": BuildPrograms},
    options={
        "build": {"build_base": str(WORK)},
        "bdist_wheel": {"plat_name": os.environ.get("CARINA_PLATFORM") or sysconfig.get_platform()},
    },
)
