"""The named examples, and the example notebook."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import zmq
from hatchling.builders.wheel import WheelBuilder
from nbclient import NotebookClient

from tests.replay.test_replay import run_command

ROOT = Path(__file__).parents[2]


def test_an_installed_package_prints_its_examples(tmp_path):
    shutil.unpack_archive(next(WheelBuilder(str(ROOT)).build(directory=tmp_path)), tmp_path, "zip")
    command = [sys.executable, "-m", "sds_actors", "example", "Partition"]
    printed = subprocess.check_output(command, cwd=tmp_path)
    assert printed == (ROOT / "examples/partition.toml").read_bytes()
    assert (tmp_path / "sds_actors/view/player/stage.js").exists()


def test_every_example_is_listed_and_printed():
    names = re.findall(r"^\S+", run_command("example", "--list").stdout, re.MULTILINE)
    files = [*ROOT.glob("examples/*.*"), *ROOT.glob("examples/studies/*")]
    printed = {run_command("example", name).stdout for name in names}
    assert printed == {file.read_text("utf-8") for file in files if file.is_file()}
    refused = run_command("example", "../README")
    assert (refused.exit_code, "look, " in refused.stderr) == (2, True)


class Client(NotebookClient):
    """One that does not miss a cell's reply.

    nbclient answers an output widget on the socket at which it awaits that reply. The sending can
    use up ZeroMQ's only signal of the reply's arrival, and the wait then lasts until its timeout.
    Asking for the socket's events wakes whoever waits.
    """

    def process_message(self, *message):
        output = super().process_message(*message)
        self.kc.shell_channel.socket.get(zmq.EVENTS)
        return output


def test_the_notebook_runs_and_its_sliders_redraw():
    notebook = nbformat.read(ROOT / "examples/sliders.ipynb", 4)
    moved = """
ends = []
plt.show = lambda: ends.append([axes.lines[0].get_ydata()[-1] for axes in plt.gcf().axes])
sliders.children[0].value = 0.0
sliders.children[0].value = 0.9
assert len(ends[0]) == 2 and min(ends[0]) > 0.3 > max(ends[1]), ends
"""
    notebook.cells.append(nbformat.v4.new_code_cell(moved))
    Client(notebook, timeout=120).execute()
    states = notebook.metadata.widgets["application/vnd.jupyter.widget-state+json"]["state"]
    outputs = [each for state in states.values() for each in state["state"].get("outputs", [])]
    assert "error" not in {output["output_type"] for output in outputs}
    assert "data-story" in notebook.cells[3].outputs[0].data["text/html"]
