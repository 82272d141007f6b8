"""The log as a file, and as a structlog logger."""

import gzip
import hashlib
import logging
import os
import shutil
import subprocess
from pathlib import Path

import networkx as nx
import pytest
import structlog

from sds_actors import InputError, LogFailed, RunLog, Scenario, Variant, simulate
from tests.support import logged, read_log, synthetic


@pytest.fixture
def scenario(tmp_path):
    (tmp_path / "book.txt").write_text("the cat sat on the mat\nthe end " * 3)
    return Scenario(
        seed=1,
        problem={"file": tmp_path / "book.txt", "target": "the rat"},
        network={
            "topology": nx.relabel_nodes(nx.complete_graph(40), "00{}".format),
            "loss": 0.1,
            "partitions": [{"start": 12, "end": 13}],
            "crashes": [{"start": 14, "end": 15, "agents": ["001"]}],
        },
        verify={"release": False},
        halt={"rule": "time", "max_time": 20},
    )


def test_the_header_names_inputs_by_base_name_and_digest(scenario, tmp_path):
    simulate(scenario, log=tmp_path / "run.jsonl")
    header = read_log(tmp_path / "run.jsonl")[0]
    digest = hashlib.sha256((tmp_path / "book.txt").read_bytes()).hexdigest()
    assert (header["format"], header["scenario"]["agents"]) == (4, 40)
    assert header["inputs"] == [{"name": "book.txt", "sha256": digest}]
    text = (tmp_path / "run.jsonl").read_text()
    assert tmp_path.name not in text
    assert "actors" not in text


def test_each_level_adds_to_the_one_below_and_changes_nothing(scenario):
    (few, samples), (more, changes), (most, messages) = (
        logged(scenario, level) for level in ("samples", "changes", "messages")
    )
    unlogged = simulate(scenario, engine="python")
    assert few.to_dict() == more.to_dict() == most.to_dict() == unlogged.to_dict()
    kinds = [
        {record["event"] for record in log.records[1:]} for log in (samples, changes, messages)
    ]
    assert kinds[1] - kinds[0] == {"activate", "deactivate", "recruit", "crash", "recover", "group"}
    assert kinds[2] - kinds[1] == {"test", "send", "deliver", "drop", "timeout"}
    assert (messages(*kinds[1]), messages(*kinds[0])) == (changes.records[1:], samples.records[1:])


def test_a_recruit_takes_the_mapping_that_its_recruiter_sent(scenario):
    _, log = logged(scenario)
    facts = lambda record: [record.get(key) for key in ("time", "agent", "peer", "mapping")]  # noqa: E731
    hints = [facts(record) for record in log("deliver", kind="hint") if "mapping" in record]
    assert hints == [facts(record) for record in log("recruit")] != []


class Chatter(Variant):
    """Says much the same thing many times, so that its messages overtake each other."""

    messages = ("chat",)
    step: int = 0
    said: int = 0

    def advertise(self, now):
        for _ in range(3):
            self.said += self.step
            self.tell(now, 0 if self.id else 1, "chat", self.said)


def test_an_id_joins_each_send_to_its_own_end():
    """Numbering the content changes no draw, and shows which message is which."""
    network = {
        "latency": {"kind": "uniform", "low": 0.2, "high": 3},
        "loss": 0.3,
        "links": {"up": 0.8, "spell": 2},
    }
    fates = []
    for step in (0, 1):
        variant = {"kind": Chatter, "step": step}
        result, log = logged(
            synthetic(
                1.0,
                agents=4,
                time=60,
                started=1,
                network=network,
                clock__tick=0.1,
                protocol__variant=variant,
            )
        )
        sent, ended = log("send"), log("deliver", "drop")
        assert [each["id"] for each in sent] == list(range(result.messages.sent))
        assert len({each["id"] for each in ended}) == len(sent) - result.messages.in_flight
        for end in ended:
            start = sent[end["id"]]
            assert (start["agent"], start["peer"]) == (end["peer"], end["agent"])
            assert start["content"] == end["content"]
        fates.append({end["id"]: (end["time"], end.get("reason")) for end in ended})
    assert fates[0] == fates[1]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda logger: logger,
        lambda logger: logging.LoggerAdapter(logging.LoggerAdapter(logger, {"lab": 1}), {"run": 2}),
        lambda logger: structlog.wrap_logger(
            logger, [structlog.stdlib.render_to_log_kwargs], structlog.stdlib.BoundLogger
        ),
    ],
)
def test_events_reach_pythons_logging_with_their_fields(wrap, caplog):
    scenario, logger = synthetic(agents=4, time=5), wrap(logging.getLogger("swarm"))
    with caplog.at_level(logging.INFO):
        simulate(scenario, log=logger, log_level="messages")
    added = {"lab": 1, "run": 2} if isinstance(logger, logging.LoggerAdapter) else {}
    for got, expected in zip(caplog.records, logged(scenario)[1].records, strict=True):
        assert got.getMessage() == expected.pop("event")
        assert vars(got).items() >= (expected | added).items()


def test_json_from_an_applications_own_logger_replays(scenario, tmp_path):
    steps = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso"),
        structlog.processors.JSONRenderer(sort_keys=True),
    ]
    with (tmp_path / "app.jsonl").open("w") as file:
        logger = structlog.wrap_logger(structlog.WriteLogger(file), steps).bind(
            id="job-7", line="A"
        )
        logger.info("starting", time="noon")
        progress = lambda sample: logger.info("progress", share=float("nan"))  # noqa: E731
        simulate(scenario, log=logger, log_level="messages", on_sample=progress)
        logger.info("test", passed="all")
    simulate(scenario, log=tmp_path / "run.jsonl", log_level="messages")
    theirs, ours = RunLog(tmp_path / "app.jsonl"), RunLog(tmp_path / "run.jsonl")
    assert theirs.result.to_dict() == ours.result.to_dict()
    assert theirs.events().equals(ours.events())


@pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")
def test_jq_keeps_the_largest_mapping_exact(tmp_path):
    far = 2**53 - 1
    simulate(
        synthetic(agents=8, time=1, problem__size=2**53, start__mapping=far), log=tmp_path / "log"
    )
    query = 'select(.event == "activate") | .mapping'
    assert subprocess.check_output(["jq", query, tmp_path / "log"]).split()[0] == b"%d" % far


def test_gzip_holds_the_same_lines_and_neither_name_nor_time(scenario, tmp_path):
    for name, engine in (("plain", "actors"), ("a.gz", "actors"), ("b.GZ", "compiled")):
        simulate(scenario, log=tmp_path / name, engine=engine, log_level="messages")
    packed = (tmp_path / "a.gz").read_bytes()
    assert packed == (tmp_path / "b.GZ").read_bytes()
    assert packed[4:8] == bytes(4)
    assert gzip.decompress(packed) == (tmp_path / "plain").read_bytes()


def test_nothing_is_overwritten_unless_forced(scenario, tmp_path):
    path = tmp_path / "run.jsonl"
    path.write_text("precious")
    with pytest.raises(InputError, match="--force"):
        simulate(scenario, log=path)
    with pytest.raises(InputError, match="agents"):
        simulate(scenario.replace({"agents": 3}), log=path, force=True)
    assert path.read_text() == "precious"
    simulate(scenario, log=path, force=True)
    assert read_log(path)[-1]["event"] == "halt"


def test_an_input_is_never_overwritten(scenario, tmp_path):
    with pytest.raises(InputError, match="also an input"):
        simulate(scenario, log=tmp_path / "book.txt", force=True)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("time", [1, 500])
def test_a_full_disk_loses_no_result(time):
    with pytest.raises(LogFailed, match=os.strerror(28)) as caught:
        simulate(synthetic(agents=50, time=time), log="/dev/full")
    assert caught.value.result.cycles > 0


def test_the_applications_logging_neither_leaks_in_nor_changes(scenario, tmp_path):
    simulate(scenario, log=tmp_path / "before")
    assert not structlog.is_configured()
    capture = structlog.testing.LogCapture()
    structlog.configure(
        processors=[capture], wrapper_class=structlog.make_filtering_bound_logger(logging.INFO)
    )
    try:
        simulate(scenario, log=tmp_path / "after")
        assert not capture.entries
        simulate(scenario, log=structlog.get_logger().bind(study="mine"))
    finally:
        structlog.reset_defaults()
    assert (tmp_path / "before").read_bytes() == (tmp_path / "after").read_bytes()
    assert capture.entries[-1].items() >= {"event": "halt", "study": "mine"}.items()
