"""A variant, problem or measure is the user's wherever it lies. A library counts by its version."""

import os
import subprocess
import sys
from functools import partial
from importlib import import_module, invalidate_caches
from pathlib import Path

import numpy as np
import pytest
import scipy.stats

from sds_actors import InputError, Scenario, merge, simulate
from sds_actors.agents.mistakes import explained
from sds_actors.core.digest import digest, identity
from sds_actors.study.payload import Payload
from tests.study.support import quick, small

RULES = """
from sds_actors import Variant
from lab.helpers import limit

class Fixed(Variant):
    def on_test(self, now, passed):
        return passed and self.id > limit(1)

class Sites:
    def test(self, site, chance):
        return chance < 1 / limit(site)
    __call__ = test

def late(result):
    return limit(2)
"""


@pytest.fixture
def install(tmp_path_factory, monkeypatch):
    """Imports a package `lab` from a new folder, which has its metadata if it has a version."""

    def forget():
        for name in ("lab", "lab.helpers"):
            sys.modules.pop(name, None)

    def install(step=1, version="1.0", name="lab_rules", info="RECORD"):
        folder = tmp_path_factory.mktemp("site-packages")
        (folder / "lab").mkdir()
        (folder / "lab/__init__.py").write_text(RULES)
        (folder / "lab/helpers.py").write_text(f"def limit(x):\n    return x + {step}")
        if version:
            (metadata := folder / f"{name}-{version}.dist-info").mkdir()
            (metadata / "METADATA").write_text(f"Name: {name}\nVersion: {version}")
            (metadata / info).write_text("lab" if info == "top_level.txt" else "lab/__init__.py,,")
        forget()
        monkeypatch.syspath_prepend(folder)
        invalidate_caches()
        return import_module("lab")

    yield install
    forget()


def calling(lab):
    return lambda result: lab.late(result)


@pytest.mark.parametrize(
    "given",
    [
        lambda lab: lab.Fixed,
        lambda lab: type("Mine", (lab.Fixed,), {}),
        lambda lab: lab.Sites().test,
        lambda lab: lab.Sites(),
        lambda lab: lab.late,
        lambda lab: partial(lab.late),
    ],
)
def test_given_code_is_read_wherever_it_lies(install, given):
    installed = identity(given(install()))
    assert installed == identity(given(install(version=None)))
    assert installed != identity(given(install(step=2)))


@pytest.mark.parametrize(
    "metadata", [{}, {"info": "top_level.txt"}, {"name": "lab", "info": "INSTALLER"}]
)
def test_a_library_counts_by_its_version(install, metadata):
    first = digest(calling(install(**metadata)))
    assert first.libraries == {"lab": f"{metadata.get('name', 'lab_rules')} 1.0"}
    assert digest(calling(install(step=2, **metadata))).value == first.value
    assert digest(calling(install(version="1.1", **metadata))).value != first.value


@pytest.mark.parametrize("metadata", [{"version": None}, {"name": "lab", "info": "SOURCES.txt"}])
def test_a_package_that_is_not_installed_is_the_users(install, metadata):
    assert len({identity(calling(install(step, **metadata))) for step in (1, 2)}) == 2


def test_numpy_and_scipy_are_never_the_users():
    found = digest(np.mean, scipy.stats.norm.ppf)
    assert not found.followed
    assert found.libraries["scipy"] == f"scipy {scipy.__version__}"


def test_numpy_is_a_library_on_pythonpath(tmp_path):
    for each in Path(np.__file__).parents[1].glob("numpy*"):
        (tmp_path / each.name).symlink_to(each)
    code = (
        "import numpy; from sds_actors.core.digest import digest; "
        "found = digest(lambda x: numpy.abs(numpy.mean(x))); "
        "print(numpy.__file__, found.undescribed, len(found.followed))"
    )
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", code], env=env, text=True)
    assert printed == f"{tmp_path / 'numpy/__init__.py'} () 1\n"


def test_merge_refuses_two_versions_of_an_installed_rule(install, tmp_path):
    for part in (1, 2):
        study = small({}, 2, protocol__variant=install(step=part).Fixed, halt__max_time=1)
        quick(study, tmp_path / str(part), shard=(part, 2), engine="actors")
    with pytest.raises(InputError, match="the code of Fixed"):
        merge([tmp_path / "1", tmp_path / "2"], tmp_path / "all")


def test_a_worker_with_another_version_of_a_library_is_named(install):
    sent = Payload(Scenario(problem={"size": 9}), {"late": calling(install())})
    sent.pack()
    vars(sent).update(sent.__getstate__())
    install(version="1.1")
    with pytest.raises(InputError, match=r"lab_rules 1\.0, but a worker has lab_rules 1\.1"):
        sent.check_values("a sweep")


def test_an_installed_rule_compiles_with_its_helpers(install):
    scenario = small(protocol__variant=install().Fixed).base
    assert simulate(scenario, engine="compiled").fingerprint == simulate(scenario).fingerprint


def test_an_error_in_an_installed_rule_names_its_line(install):
    with pytest.raises(TypeError) as caught:
        simulate(small(protocol__variant=install(step=None).Fixed).base)
    assert "limit, at line 2 of helpers.py" in explained(caught.value)
