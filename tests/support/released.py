"""The released version's own files, from the repository's history."""

import subprocess

import pytest

from .processes import ROOT

COMMIT = "cfa67f0"


def unpack(folder):
    archive = subprocess.run(["git", "-C", ROOT, "archive", COMMIT], capture_output=True)
    if archive.returncode:
        pytest.skip(f"The released version is skipped: this copy has no commit {COMMIT}.")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder
