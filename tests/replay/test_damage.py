"""A cut log gives what it has. Any other damage gives a message that names the line."""

import gzip
import json
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sds_actors import InputError, RunLog, replay
from sds_actors.log.schema import FIELDS
from sds_actors.replaying import lines
from sds_actors.view.terminal.run_summary import summary
from tests.replay.runs import noisy, write_log
from tests.replay.test_replay import run_command


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    result, log = write_log(tmp_path_factory.mktemp("whole"), noisy(verify={"release": False}))
    return result, log.path.read_bytes()


def saved(folder, content):
    (folder / "log").write_bytes(content)
    return folder / "log"


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("part", [0.3, 0.8, 0.99])
def test_a_cut_log_gives_everything_up_to_the_cut(tmp_path, whole, packed, part):
    result, content = whole
    content = gzip.compress(content) if packed else content
    content = content[: int(part * len(content))]
    readable = zlib.decompressobj(31).decompress(content) if packed else content
    records = [json.loads(line) for line in readable.split(b"\n")[1:-1]]
    samples = [record for record in records if record["event"] == "sample"]
    log = RunLog(saved(tmp_path, content))
    cut = log.result
    if records[-1]["event"] == "sample":  # its leaders are lost
        samples.pop()
    assert len(log.events()) == len(records)
    assert (cut.reason, cut.fingerprint) == ("incomplete", None)
    assert (cut.time, cut.cycles) == (samples[-1]["time"], samples[-1]["cycles"])
    assert cut.trace.activation.tolist() == result.trace.activation[: len(samples)].tolist()
    assert cut.clusters[0].share == samples[-1]["largest_cluster"]


def test_the_command_says_that_a_log_is_incomplete(tmp_path):
    _, log = write_log(tmp_path, noisy())
    path = saved(tmp_path, log.path.read_bytes()[:-5000] + b"\0" * 100)
    done = run_command("replay", path)
    assert (done.exit_code, "is incomplete" in done.stderr) == (0, True)
    assert "score unknown" in done.stdout
    assert json.loads(run_command("replay", path, "--json").stdout)["clusters"][0]["score"] is None


def test_a_log_of_only_its_first_line_is_an_incomplete_run(tmp_path, whole):
    cut = replay(saved(tmp_path, whole[1].split(b"\n")[0]))
    assert (cut.reason, cut.time, len(cut.trace.time)) == ("incomplete", 0, 0)


@pytest.mark.parametrize(
    "resave",
    [
        lambda content: content.replace(b"\n", b"\r\n"),
        lambda content: b"\xef\xbb\xbf" + content.rstrip(),
        lambda content: b"\n" + content.replace(b"\n", b"\n\n"),
        lambda content: content.replace(b".0,", b",").replace(
            b'"event":', b'"extra": 1, "event" : '
        ),
        gzip.compress,
    ],
)
def test_a_log_saved_again_by_another_program_is_the_same(tmp_path, whole, resave):
    assert replay(saved(tmp_path, resave(whole[1]))).to_dict() == whole[0].to_dict() | {
        "engine": None
    }


def test_the_size_of_a_block_makes_no_difference(tmp_path, whole, monkeypatch):
    path = saved(tmp_path, whole[1][:-3000])
    at_once = RunLog(path)
    expected = at_once.result.to_dict(), at_once.clusters(20).rows()
    monkeypatch.setattr(lines, "BLOCK", 2000)
    in_blocks = RunLog(path)
    assert max(map(len, in_blocks.batches())) < 100
    assert (in_blocks.result.to_dict(), in_blocks.clusters(20).rows()) == expected


@pytest.mark.parametrize(
    "content", [b"", b"seed = 1\n", b'{"a": 1}\n', b"[1]\n", b'{"event": "ru', b"\x89PNG\r\n"]
)
def test_a_foreign_file_is_named_as_such(tmp_path, content):
    with pytest.raises(InputError, match="is not a log of sds-actors"):
        replay(saved(tmp_path, content))


def test_other_files_that_cannot_be_read(tmp_path, whole):
    packed = gzip.compress(whole[1])
    for content, words in {
        whole[1].replace(b'"format":', b'"format":9'): "format 9.*Upgrade",
        whole[1].replace(b'"loss":0.1', b'"loss":20'): "line 1: network.loss is 20",
        whole[1].replace(b'"mappings"', b'"other"'): "line 1: a field is missing",
        whole[1] * 2: "two logs are joined",
        packed[:-8] + bytes(8): "damaged gzip",
    }.items():
        with pytest.raises(InputError, match=words):
            replay(saved(tmp_path, content))
    with pytest.raises(InputError, match="No such file"):
        replay(tmp_path / "absent")
    with pytest.raises(InputError, match="is a folder"):
        replay(tmp_path)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (b'{"event":"activ', "not a JSON object"),
        (b'{"event":"activate","time":"noon"}', "time is not of type float"),
        (b'{"event":"activate","time":99,"agent":1}', "it has no mapping"),
        (b'{"event":"activate","time":99,"agent":60,"mapping":1}', "agent is not from 0 to 59"),
        (b'{"event":"heal","time":0}', "before that of the line above"),
    ],
)
def test_a_damaged_line_is_named(tmp_path, whole, line, words):
    rows = whole[1].split(b"\n")
    rows[100:100] = [b"", line]
    with pytest.raises(InputError, match=f"line 102: .*{words}"):
        replay(saved(tmp_path, b"\n".join(rows)))


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    row=st.sampled_from([0, 1, 50, -1, -2, -3, -4, -5, -8]),
    field=st.sampled_from([*FIELDS, "scenario", "inputs", "width", "detail", "format"]),
    value=st.sampled_from([None, -1, 0, 2**63, 1.5, "x", "halt", "frame", [], {}, True]),
)
def test_any_edit_gives_a_result_or_a_message(tmp_path_factory, whole, row, field, value):
    rows = whole[1].splitlines()
    rows[row] = json.dumps(json.loads(rows[row]) | {field: value}).encode()
    path = saved(tmp_path_factory.mktemp("edited"), b"\n".join(rows))
    try:
        words = summary(replay(path))
    except InputError as error:
        words = str(error)
    assert words.startswith(("Halted", str(path)))
