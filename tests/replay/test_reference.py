"""docs/events.md and docs/viewing.md against the schema and real logs."""

import json
import re
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest
from PIL import Image

from sds_actors.agents.event_kinds import CAUSES, LEVELS
from sds_actors.agents.messages import DROP_REASONS
from sds_actors.log.schema import EVENTS, FIELDS
from tests.replay.runs import noisy, video, write_failed_log, write_live_log, write_log
from tests.replay.test_replay import genome, text_file
from tests.support import read_log

DOCS = Path(__file__).parents[2] / "docs"
REFERENCE = (DOCS / "events.md").read_text("utf-8")


def table(heading):
    """The rows under a heading by their first cell, as lists of cells."""
    section = REFERENCE.split(f"## {heading}\n")[1].split("\n## ")[0]
    rows = [line.strip("| ").split(" | ") for line in section.splitlines() if line[:3] == "| `"]
    return {name: row[1:] for row in rows for name in named(row[0])}


def named(cell):
    return re.findall(r"`([\w-]+)`", cell)


def snippets(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_the_tables_are_the_schema():
    kinds = {"text": str, "integer": int, "number": float, "boolean": bool}
    assert {name: kinds[row[0]] for name, row in table("Fields").items()} == FIELDS
    documented = {
        name: (level, *(tuple(named(part)) for part in fields.partition("(")[::2]))
        for name, (level, fields, _) in table("Events").items()
    }
    assert documented == EVENTS
    assert {*CAUSES, *DROP_REASONS[1:]} <= set(named(REFERENCE))


def test_real_logs_have_the_documented_events_and_fields(tmp_path):
    first_level, seen = {}, {name: set() for name in EVENTS}
    scenarios = [video(tmp_path), text_file(tmp_path), genome(tmp_path)]
    scenarios.append(noisy(verify=True, reseeds=[{"time": 5, "seed": 1}]))
    mixed = [{"kind": "quorum", "threshold": 0.1}, {"kind": "mute", "share": 0.1}]
    scenarios.append(noisy().replace({"protocol.variant": mixed}))
    for level in LEVELS:
        logs = [
            write_log(tmp_path, each, level, f"{at}.jsonl", force=True)[1]
            for at, each in enumerate(scenarios)
        ]
        logs.append(write_live_log(tmp_path, level)[1])
        write_failed_log(failed := tmp_path / "failed.jsonl", level)
        for path in [*(log.path for log in logs), failed]:
            header, *records = read_log(path)
            assert {*header, "live"} - {"event", "time"} == table("The first line").keys()
            for record in records:
                event = record["event"]
                first_level.setdefault(event, level)
                seen[event] |= record.keys() - {"event", "time"}
                assert set(EVENTS[event].always) <= record.keys()
                assert all(type(value) is FIELDS[name] for name, value in record.items())
    assert first_level == {name: event.level for name, event in EVENTS.items()}
    for name, event in EVENTS.items():
        assert seen[name] <= {*event.always, *event.sometimes}


@pytest.mark.parametrize("name", ["run.jsonl", "run.jsonl.gz"])
def test_pandas_polars_and_duckdb_read_a_log_whole_as_shown(tmp_path, monkeypatch, name):
    # So many agents start active that no reader meets a sample or a message in its first lines.
    scenario = noisy(agents=120, start__active=110, halt__max_time=20)
    records = read_log(write_log(tmp_path, scenario, "messages", "plain")[1].path)[1:]
    write_log(tmp_path, scenario, "messages", name)
    monkeypatch.chdir(tmp_path)
    as_rows = {
        "pandas": lambda events: events.to_dict("records"),
        "polars": lambda events: events.to_dicts(),
        "duckdb": lambda events: [
            dict(zip(events.columns, row, strict=True)) for row in events.fetchall()
        ],
    }
    for library, rows_of in as_rows.items():
        (snippet,) = (each for each in snippets(REFERENCE, "python") if f"import {library}" in each)
        exec(snippet.replace("run.jsonl", name), names := {})
        rows = rows_of(names["events"])
        assert all(
            row.items() >= record.items() for record, row in zip(records, rows[1:], strict=True)
        )
        assert len({row["agent"] for row in rows if row["agent"] == row["agent"]} - {None}) == 120


def test_the_examples_run_and_join_sends_to_deliveries(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(snippets(REFERENCE, "python")), names := {})
    assert len(names["trips"]) == names["log"].result.messages.delivered
    assert (names["trips"]["time_arrived"] - names["trips"]["time"]).round(9).unique().item() == 0.2


@pytest.mark.skipif(not shutil.which("jq"), reason="jq is not on PATH")
def test_jq_reads_a_log_as_shown(tmp_path):
    result, _ = write_log(tmp_path, noisy())
    (snippet,) = (each for each in snippets(REFERENCE, "sh") if each.startswith("jq"))
    printed = subprocess.check_output(snippet, shell=True, cwd=tmp_path, text=True).splitlines()
    assert [json.loads(f"[{line}]")[1] for line in printed] == result.trace.activation.tolist()


def test_the_guide_s_python_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for snippet in snippets((DOCS / "viewing.md").read_text("utf-8"), "python"):
        exec(snippet, names)
    assert {"activation.pdf", "speed_against_accuracy.svg"} <= {
        file.name for file in tmp_path.iterdir()
    }


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not on PATH")
def test_the_readme_s_animation_can_be_made_again(tmp_path):
    runpy.run_path(DOCS / "figures" / "swarm.py")["main"](tmp_path / "swarm.gif")
    with Image.open(tmp_path / "swarm.gif") as made, Image.open(DOCS / "figures/swarm.gif") as kept:
        assert made.n_frames == kept.n_frames
        assert made.size == pytest.approx(kept.size, rel=0.15)
