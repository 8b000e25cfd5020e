import subprocess
import sys

import pytest

import cessy


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """Six simulated events of every detector."""
    folder = tmp_path_factory.mktemp("simulated") / "data"
    cessy.simulate(folder, events=6, collisions=4, format="frd", run=7)
    return folder


@pytest.fixture(scope="session")
def command():
    def run(*arguments, code=0):
        line = [sys.executable, "-m", "cessy", *map(str, arguments)]
        result = subprocess.run(line, capture_output=True, text=True, check=False)
        assert result.returncode == code, result.stderr
        return result.stdout + result.stderr

    return run


@pytest.fixture(scope="session")
def output(data, command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reconstructed") / "<b>out"
    tables = "pixel_rechits,pixel_tracks,pixel_vertices,pixel_errors,strip_clusters,ecal_rechits"
    command("run", data, "--output", folder, "--tables", f"{tables},hgcal_rechits")
    return folder
