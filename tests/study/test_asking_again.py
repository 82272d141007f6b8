"""A folder's runs serve other questions, but never code that has been edited since."""

import os
import subprocess
import sys
from importlib import import_module
from types import ModuleType
from unittest import mock

import networkx as nx
import numpy as np
import pytest

from sds_actors import InputError, Study, Variant, sweep
from sds_actors.core.digest import identity
from sds_actors.study.payload import Payload
from tests.study.support import asking, quick, runs_made, small, tables

RULES = """
from sds_actors import Variant

SKIPPED = {"a", "b", "c"}

def is_lazy(agent):
    return agent.id % 7 == len(SKIPPED)

class LazyOne(Variant):
    def test(self):
        return not is_lazy(self) and super().test()

def late(result):
    return result.time + 1
"""


def rules(old="", new=""):
    names = {"__name__": "rules"}
    exec(RULES.replace(old, new), names)
    return names


def test_other_values_cases_and_replicates_repeat_no_run(tmp_path):
    again = tmp_path / "again"
    assert runs_made(asking({"network.loss": [0, 0.1]}, 4), again) == 8
    cases = [{"network.loss": 0.1}, {"network.loss": 0.2, "agents": 20}, {}]
    other = asking({}, 3, cases=cases, compare="case")
    assert runs_made(other, again) == 3
    quick(other, tmp_path / "fresh")
    assert tables(again) == tables(tmp_path / "fresh")
    assert runs_made(asking({"network.loss": [0.1, 0]}, 4), again) == 0
    assert not (again / "comparisons.csv").exists()


def test_cells_that_come_to_the_same_settings_share_their_runs(tmp_path):
    study = small({"network.latency": [0.1, 0.2]}, clock__kind="lockstep")
    assert runs_made(study, tmp_path) == 3
    assert quick(study, tmp_path).summary["runs"].to_list() == [3, 3]


def test_a_table_of_the_users_own_is_left_alone(tmp_path):
    quick(asking({"agents": [9, 10]}, 1), tmp_path)
    (tmp_path / "comparisons.csv").write_text("mine")
    quick(asking({"agents": [9, 10]}, 2), tmp_path)
    with pytest.raises(InputError, match="that no sweep wrote"):
        quick(asking({"agents": [9, 10]}, 2, compare="agents"), tmp_path)
    assert (tmp_path / "comparisons.csv").read_text() == "mine"


def test_only_an_edited_variant_is_run_again(tmp_path, capsys):
    def study(*edit):
        grid = {"protocol.variant": [None, rules(*edit)["LazyOne"]]}
        return asking(grid, 2, compare="protocol.variant")

    def made(*edit):
        return runs_made(study(*edit), tmp_path, engine="python")

    assert (made(), made("def is_lazy", "# A comment.\ndef is_lazy")) == (4, 0)
    assert not capsys.readouterr().err
    assert made("% 7", "% 5") == 2
    assert "a variant has changed" in capsys.readouterr().err
    result = quick(study(), tmp_path, engine="python")
    assert result.grid == {"protocol.variant": ["none", "lazy-one"]}
    assert "lazy-one does not clearly differ from the basic" in result.comparisons["sentence"][0]


def test_an_edited_or_added_measure_is_taken_anew(tmp_path, capsys):
    def late(*edit):
        runs = quick(asking({}, 2, measures={"late": rules(*edit)["late"]}), tmp_path).runs
        return set(runs["late"] - runs["time"])

    quick(asking({}, 2), tmp_path)
    assert (late(), late("+ 1", "+ 2")) == ({1}, {2})
    assert "the measure late has changed" in capsys.readouterr().err
    assert runs_made(asking({}, 2), tmp_path) == 0


@pytest.mark.parametrize(
    "edit", [("% 7", "% 8"), ('"c"', '"c", "d"'), ("not is", "is"), ("super().test()", "True")]
)
def test_the_digest_sees_all_that_a_variant_reads(edit):
    assert identity(rules(*edit)["LazyOne"]) != identity(rules()["LazyOne"])


def test_code_that_cannot_be_described_resumes_only_while_a_stored_run_repeats(tmp_path):
    def study(bonus):
        boost = np.frompyfunc(lambda time: time + bonus, 1, 1)  # no digest sees inside this
        return asking({}, 2, measures={"late": lambda result: boost(result.time)})

    with mock.patch.object(Payload, "pack"):  # nor can it be pickled
        assert (runs_made(study(1), tmp_path), runs_made(study(1), tmp_path)) == (2, 0)
        with pytest.raises(InputError, match="no longer repeats"):
            quick(study(2), tmp_path)


def test_the_digest_follows_a_constant_through_the_modules_of_a_package():
    package, names = ModuleType("lab"), rules("+ 1", "+ lab.settings.DELAY")
    names["lab"] = package.lab = package
    package.settings = ModuleType("lab.settings")
    digests = set()
    for package.settings.DELAY in (1, 2, 1):
        digests.add(identity(names["late"]))
    assert len(digests) == 2


def test_the_digest_is_the_same_in_every_process():
    code = f"{RULES}\nfrom sds_actors.core.digest import identity\nprint(identity(LazyOne))"
    printed = {
        subprocess.check_output(
            [sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": n}
        )
        for n in "12"
    }
    assert len(printed) == 1


def test_using_a_graph_does_not_change_it(tmp_path):
    study = small({}, 2, network__topology=nx.cycle_graph(20))
    assert (runs_made(study, tmp_path), runs_made(study, tmp_path)) == (2, 0)


def test_variants_have_readable_labels():
    first, second = (type("MyRule", (Variant,), {}) for _ in range(2))
    values = [[], "dual", [{"kind": first, "grace": 3}, "dual"], first, second]
    assert Study({}, {"protocol.variant": values}).labels["protocol.variant"] == [
        "none",
        "dual",
        "my-rule (grace = 3) + dual",
        "my-rule 4",
        "my-rule 5",
    ]


def test_workers_run_the_code_that_the_sweep_has_loaded(tmp_path, monkeypatch):
    (tmp_path / "edited_rules.py").write_text(RULES)
    monkeypatch.syspath_prepend(tmp_path)
    module = import_module("edited_rules")
    monkeypatch.setitem(sys.modules, "edited_rules", module)
    study = asking({}, 2, {"protocol.variant": module.LazyOne}, measures={"late": module.late})
    quick(study, tmp_path / "here", engine="python")
    assert module.LazyOne.test.__globals__ is vars(module)
    (tmp_path / "edited_rules.py").write_text(RULES.replace("+ 1", "+ 100").replace("% 7", "% 4"))
    sweep(study, tmp_path / "there", workers=1, engine="python")
    assert tables(tmp_path / "there") == tables(tmp_path / "here")


def test_a_variants_field_is_one_setting_however_it_is_written(tmp_path):
    by_field = asking({"protocol.variant.silence": [0.1, 0.3]}, 2, {"protocol.variant": "hermit"})
    assert runs_made(by_field, tmp_path, engine="python") == 4
    variants = ["hermit", {"kind": "hermit", "silence": 0.1}, ["hermit", "dual"]]
    by_case = asking({}, 2, cases=[{"protocol.variant": each} for each in variants], compare="case")
    assert runs_made(by_case, tmp_path, engine="python") == 2
    runs = quick(by_case, tmp_path, engine="python").runs
    assert runs["protocol.variant"].to_list()[::2] == [
        "hermit",
        "hermit (silence = 0.1)",
        "hermit + dual",
    ]
    assert runs["fingerprint"].n_unique() == 6
