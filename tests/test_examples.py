"""Every example runs, and shows what it says it does."""

import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from sds_actors.cli import commands

EXAMPLES = Path(__file__).parents[1] / "examples"

SHOWN = {
    "adversary.py": ["passed 60%. After 20 crashes it settled at 19%"],
    "collective_perception.py": [
        "30% black: the robots say white",
        "70% black: the robots say black",
    ],
    "confirming.py": ["standard: 8", "confirming: "],
    "custom_problem.py": ["(3, -4) fit 80%"],
    "first.toml": ["settled at 100%", "Winner: character 29"],
    "look.py": [
        "Turn 1:  7 -      | 23 -      | 36 -",
        "Turn 2:  2 active | 12 active | 28 active",
        "Turn 3:  2 active | 12 -      | 28 active",
        "Turn 4:  2 -      | 28 -      | 28 -",
    ],
    "lossy_links.toml": [
        "activation stayed at or above 50%",
        "character 237",
        "lost",
        "engine python",
    ],
    "moving_patch.py": ["at (10, 15), tracked at (10, 15)"],
    "noisy_text.toml": ["Best match: character 46", "character 94"],
    "own_variant.py": ["up to 0: No cluster lasted", "up to 3: 37% by time"],
    "partition.toml": ["mapping 0: 9", "partition"],
    "read_log.py": ["found the match at time", "had moved on"],
    "restaurants.py": ["89% eat Sushi"],
    "robots.toml": ["Winner: mapping 0", "Connectivity"],
    "robust_fit.py": ["y = 1.5", "fits 7"],
    "several_matches.toml": ["Converged", "mapping 0", "mapping 1", "mapping 2"],
    "straight_line.py": ["built in:      6fc5cb2de6b8e998", "as coroutines: 6fc5cb2de6b8e998"],
    "study.py": ["0.2          ┆ 1.0", "0.6          ┆ 0.0", "0.745"],
    "sum_of_terms.py": ["[ 1. -2.  3.]"],
}


def test_no_example_is_left_out():
    assert {file.name for file in EXAMPLES.iterdir() if file.suffix in (".py", ".toml")} == set(
        SHOWN
    )


@pytest.mark.parametrize("name", SHOWN)
def test_example(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = str(EXAMPLES / name)
    if name.endswith(".toml"):
        done = CliRunner().invoke(commands, ["run", file, "--engine", "python"])
        assert done.exit_code == 0
        output = done.stdout
    else:
        output = subprocess.check_output([sys.executable, "-X", "utf8", file], encoding="utf-8")
    assert [words for words in SHOWN[name] if words not in output] == []
