"""Input that is refused before the work begins."""

import hashlib

import pytest

from sds_actors import InputError, search, simulate
from sds_actors.problems import loading
from tests.support import synthetic


@pytest.mark.parametrize(("kind", "name"), [("text", "a.txt"), ("fasta", "a.fa")])
def test_a_file_past_its_limit_is_not_hashed_first(tmp_path, monkeypatch, kind, name):
    (tmp_path / name).write_text("ACGTACGT")
    monkeypatch.setitem(loading._LIMITS, kind, 5)
    monkeypatch.delattr(hashlib, "file_digest")
    with pytest.raises(InputError, match="larger than the limit"):
        search("ACGT", tmp_path / name)


@pytest.mark.parametrize("watch", [5, "a", None, [1.5], [10**30], [(1, 2)], [1, [2]]])
def test_watch_is_a_list_of_mappings(watch):
    with pytest.raises(InputError, match="watch is"):
        simulate(synthetic(agents=2, time=1), watch=watch)
