"""The manual's commands, snippets and references are true."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import sds_actors
from sds_actors import Scenario, Study, load_sweep, simulate
from sds_actors.agents.messages import DROP_REASONS
from sds_actors.assembly import assemble
from sds_actors.cli import commands
from tests.study.support import quick
from tests.support import setting_names, synthetic

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def text(*names):
    return "\n".join((ROOT / name).read_text("utf-8") for name in names)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text(page), re.DOTALL | re.MULTILINE)


def code_words(*names):
    return set(re.findall(r"[\w-]+", " ".join(re.findall(r"`([^`\n]+)`", text(*names)))))


def shell(script, folder, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path} | variables
    done = subprocess.run(script, shell=True, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, (script, done.stderr)
    return done.stdout


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_commands_run(page, tmp_path):
    for folder in ("docs", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    for settings in blocks(page, "toml"):  # each opens with a comment that names its file
        (tmp_path / settings.split()[1]).write_text(settings)
    (tmp_path / "rules.py").write_text("".join(blocks(page, "python")))
    steps = re.split(r"(?<!\\)\n| && ", "".join(blocks(page, "sh")).replace(".venv/bin/", ""))
    ours = [step for step in steps if step.startswith(("sds-actors", "grep"))]  # CI runs the rest
    assert ours
    printed = "".join(shell(step, tmp_path) for step in ours)
    for shown in blocks(page, "text"):
        assert shown in printed, f"Stale. Paste from:\n{printed}"


def test_ci_runs_the_readmes_test_command():
    assert blocks("README.md", "sh")[1] in text(".ci/run")


@pytest.mark.parametrize(
    "page",
    ["README.md", "docs/python.md", "docs/extending.md", "docs/problems.md"],
)
def test_snippets_run(page, tmp_path):
    script = "\n".join(blocks(page, "python"))
    assert script
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")


def test_each_example_of_settings_is_a_whole_scenario(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("contacts.csv").write_text("time,a,b\n0,1,2\n")
    Path("robots.csv").write_text("time,agent,x,y\n0,1,2,3\n9,1,4,5\n")
    pages = ("network", "files", "scenario", "search")
    examples = [each for page in pages for each in blocks(f"docs/{page}.md", "toml")]
    assert len([assemble(Scenario(**tomllib.loads(example))) for example in examples]) >= 7


def test_the_studies_page_shows_the_table_that_its_study_prints(tmp_path):
    (tmp_path / "study.toml").write_text(blocks("docs/studies.md", "toml")[0])
    printed = shell("sds-actors sweep study.toml --out results --workers 1", tmp_path)
    assert blocks("docs/studies.md", "text")[0] in printed, f"Stale. Paste:\n{printed}"


@pytest.fixture
def recipe(tmp_path_factory):
    """Runs a recipe, and gives its sweep.

    One with a variant runs in plain Python, with fewer replicates, to spare a compile.
    """

    def run(name, replicates=None, changes=()):
        folder = tmp_path_factory.mktemp(name)
        (study,) = (
            each for each in blocks("docs/recipes.md", "toml") if each.startswith(f"# {name}.")
        )
        (folder / "study.toml").write_text(study)
        changes = dict(changes) | ({"sweep.replicates": replicates} if replicates else {})
        engine = "python" if "protocol.variant" in study else "compiled"
        study = Study.load(folder / "study.toml", changes)
        return quick(study, folder / "out", engine=engine)

    return run


def test_the_recipe_for_two_rules_favours_dual(recipe):
    terms = {"sweep.deadline": 120, "sweep.line": 0.3, "sweep.plateau": False}
    standard, dual = recipe("compare", 3, terms).summary.iter_rows(named=True)
    assert dual["level"] > standard["level"]
    assert dual["median_time"] < standard["median_time"]
    assert dual["messages_per_decision"] < standard["messages_per_decision"]


def test_the_recipe_for_failure_finds_its_boundary(recipe):
    assert recipe("fails").boundary["outcome"].item() == "found"


def test_the_recipe_for_scaling_has_growing_times(recipe):
    summary = recipe("scaling", changes={'sweep.grid."problem.size"': [250, 1000, 4000]}).summary
    few, many = summary["median_time"].to_numpy().reshape(2, 3)
    assert few[0] < few[1] < few[2]
    assert many[0] < many[1] < many[2]
    assert all(many < few)


def test_the_recipe_for_recovery_sees_the_swarm_move(recipe):
    summary = recipe("recovery").summary
    assert 0 < summary["median_time"][0] < summary["median_time"][1] < 100
    assert summary["right"].min() > 0.9


def test_the_recipe_for_an_attack_turns_a_swarm(recipe):
    changes = {'sweep.grid."protocol.variant.share"': [0.05, 0.4]}
    changes |= {"sweep.deadline": 80, "sweep.line": 0.5, "sweep.plateau": False}
    few, many = recipe("attack", replicates=4, changes=changes).summary["right"]
    assert few == 1 > many


def test_the_recipe_for_equal_options_agrees_with_no_right_answer(recipe):
    runs = recipe("equal", 2, {"sweep.deadline": 100, "sweep.plateau": False}).runs
    assert runs["converged"].all()
    assert runs["right"].is_null().all()


def test_the_recipe_for_what_if_saves_the_run(recipe):
    unaided, aided = recipe("saved", 40).summary["right"]
    assert unaided < 0.6 < 0.7 < aided


def test_the_recipe_for_a_rare_failure_gives_its_chances(recipe):
    chances = recipe("rare", 3, {"sweep.rare.particles": 50}).rare["chance"]
    assert chances.log10().to_list() == pytest.approx([-2.7, -4.2], abs=0.7)


def test_the_recipe_for_a_cluster_makes_every_run(tmp_path):
    study = "seed = 1\nagents = 10\nproblem.size = 10\nsweep.replicates = 4"
    (tmp_path / "study.toml").write_text(study)
    job, merge = blocks("docs/recipes.md", "sh")
    for task in "12":
        shell(job.replace("/20", "/2"), tmp_path, SLURM_ARRAY_TASK_ID=task, SLURM_CPUS_PER_TASK="1")
    shell(merge, tmp_path)
    assert len(load_sweep(tmp_path / "results").runs) == 4


def test_every_setting_is_in_the_reference():
    keys = {name.rpartition(".")[2] for name in setting_names()}
    prose = text("docs/scenario.md", "docs/network.md")
    words = code_words("docs/scenario.md", "docs/network.md", "docs/files.md")
    assert keys <= words
    assert all(f"| `{fate}` |" in prose for fate in DROP_REASONS[1:])


def test_the_reference_gives_the_real_defaults():
    resolved = assemble(Scenario(problem={"size": 1000}, verify=True)).scenario.to_dict()
    checked = 0
    for section in text("docs/scenario.md").split("\n## `[")[1:]:
        table = resolved[section.partition("]")[0]]
        for key, default in re.findall(
            r'^\| `(\w+)` \| `?([\d.]+|"[\w-]+"|true|false)`?(?: \||;)', section, re.MULTILINE
        ):
            assert table[key] == tomllib.loads(f"v = {default}")["v"], key
            checked += 1
    assert checked > 20


def test_every_command_and_option_is_in_the_reference():
    options = {
        option
        for command in commands.commands.values()
        for parameter in command.params
        for option in parameter.opts
        if option.startswith("--")
    }
    words = code_words("docs/cli.md")
    assert set(commands.commands) <= words
    assert options | {"--help", "--version"} == {word for word in words if word.startswith("--")}


def test_every_export_and_result_key_is_in_the_reference():
    assert all(getattr(sds_actors, name) is not None for name in sds_actors.__all__)
    keys = simulate(synthetic(agents=2, time=1)).to_dict()
    assert {*sds_actors.__all__, *keys} <= code_words("docs/python.md")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text("utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in titles
            ]
