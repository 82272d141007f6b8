"""Write the tables of docs/results/searching.md.

    python -m tests.benchmarks.searching FOLDER [TABLE ...]

FOLDER holds the five public files that the page names. Times are CPU seconds.
"""

import inspect
import sys
import tempfile
import time
import zlib
from pathlib import Path

import numpy as np

from sds_actors import Scenario, __version__, search, simulate
from sds_actors.problems.loading import load_problem
from sds_actors.readers.video import open_video
from sds_actors.study.statistics import share
from sds_actors.truth import scan, scan_frames
from tests.benchmarks import search_targets as make
from tests.validation.findings import ROOT, with_table

PAGE = ROOT / "docs" / "results" / "searching.md"
FIRST_SEED = 1000  # the defaults were tuned on lower seeds


def seeded(count):
    return ((seed, np.random.default_rng(seed)) for seed in range(FIRST_SEED, FIRST_SEED + count))


def find(target, file, seed):
    return search(target, file, {"seed": seed}, engine="compiled")


def timed(job, *arguments):
    start = time.process_time()
    return job(*arguments), time.process_time() - start


def counted(hits):
    count = int(np.sum(hits))
    return f"{count} of {len(hits)}", "{1:.1%} to {2:.1%}".format(*share(count, len(hits)))


def searches(kinds, count):
    for kind in kinds.values():
        for seed, rng in seeded(count):
            yield find(*kind(rng), seed)


def accuracy(targets):
    yield "Outcome", "Searches", "95% interval"
    scanned = ((result, scan(result.scenario)) for result in searches(targets.present(), 15))
    right = [result.best in truth for result, truth in scanned if truth.score >= 0.75]
    yield "finds the scan's top score, where that is 0.75 or more", *counted(right)
    verdicts = np.array([result.verdict for result in searches(targets.absent(), 15)])
    yield "calls an absent target a match", *counted(verdicts == "match")
    yield "is unsure of an absent target", *counted(verdicts == "unsure")


def near(track, places):
    return [
        best is not None and np.abs(np.subtract(place, best.mapping)).max(axis=-1).min() <= 2
        for best, place in zip(track, places, strict=True)
    ]


def footage(targets):
    video = np.stack(list(open_video(targets.folder / "cockatoo_256.gif").frames(3)))
    searched, plain = [], []
    for seed, rng in seeded(8):
        patch = make.textured(rng, video[0], 16)
        scenario = Scenario(seed=seed, problem={"file": video, "target": patch})
        places = [
            np.transpose(np.divmod(each.mappings, video.shape[2])) for each in scan_frames(scenario)
        ]
        searched += near(find(patch, video, seed).track, places)
        plain += near(simulate(scenario, engine="compiled").track, places)
    yield "Run by", "Frames within 2 pixels of the scan's best"
    yield "`search`", f"{np.mean(searched):.0%}"
    yield "a plain scenario", f"{np.mean(plain):.0%}"


def race(target, file):
    runs = [timed(find, target, file, seed) for seed, _ in seeded(3)]
    _, scanning = timed(load_problem(runs[0][0].scenario.problem).scan)
    return f"{np.median([seconds for _, seconds in runs]):.3f}", f"{scanning:.3f}"


def crossover(targets):
    rng = np.random.default_rng(FIRST_SEED)
    yield "Target", "`search`, seconds", "Scan, seconds"
    for length in (30, 3000, 30_000):
        exact = make.piece(rng, targets.text, length, length)
        changed = make.mutate(rng, exact, length // 10, make.LETTERS)
        yield f"{length:,} characters of `alice.txt`", *race(changed, targets.book)
    for side in (16, 64, 128):
        patch = make.jpeg(make.textured(rng, targets.pixels[0], side), 85)
        yield f"{side} pixels square of `camera.png`", *race(patch, targets.pictures[0])


TABLES = {each.__name__: each for each in (accuracy, footage, crossover)}


def stamp(name):
    """A table is stale once its function has changed, or the course of a search, or the release."""
    picture = np.arange(400, dtype=np.uint8).reshape(20, 20) * np.uint8(37)
    probe = search(make.jpeg(picture[4:12, 4:12], 85), picture, {"seed": 1}, engine="actors")
    source = inspect.getsource(TABLES[name]) + probe.fingerprint
    return f"<!-- {__version__} {zlib.crc32(source.encode()):08x} -->"


def main(folder, *names):
    with tempfile.TemporaryDirectory() as scratch:
        targets = make.Targets(Path(folder), Path(scratch))
        for name in names or TABLES:
            head, *rows = (f"| {' | '.join(row)} |" for row in TABLES[name](targets))
            lines = [stamp(name), "", head, "|---" * head.count(" |") + "|", *rows, ""]
            print(name, *lines[1:], sep="\n", flush=True)
            PAGE.write_text(with_table(PAGE.read_text("utf-8"), name, lines), "utf-8")


if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(TABLES):
        sys.exit(f"{__doc__}The tables are {', '.join(TABLES)}.")
    main(*sys.argv[1:])
