"""Regenerate the figures of docs/search.md: python -m tests.benchmarks.searching FOLDER [PART ...]

FOLDER holds the six public files that the page names. Times are CPU seconds.
"""

import resource
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.signal import oaconvolve

from sds_actors import Scenario, search, simulate
from sds_actors.inputs.video import open_video
from sds_actors.problems.loading import load_problem
from sds_actors.study.statistics import share
from sds_actors.truth import scan, scan_frames
from tests.benchmarks import search_targets as make

FIRST_SEED = 1000  # the defaults were tuned on lower seeds


def seeded(count):
    return ((seed, np.random.default_rng(seed)) for seed in range(FIRST_SEED, FIRST_SEED + count))


def timed(job, *arguments, **options):
    start = time.process_time()
    return job(*arguments, **options), time.process_time() - start


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def interval(hits):
    return "{:.1%} ({:.1%} to {:.1%})".format(*share(int(np.sum(hits)), len(hits)))


def median(values):
    """With a bootstrap interval."""
    medians = np.median(np.random.default_rng(0).choice(values, (2000, len(values))), axis=1)
    return "{:.0f} ({:.0f} to {:.0f})".format(
        np.median(values), *np.quantile(medians, [0.025, 0.975])
    )


def command(*arguments):
    """The CPU seconds and peak megabytes of `search` in a fresh process."""
    code = (
        "import atexit, sys\n"
        "from runpy import run_module\n"
        "peak = lambda: open('/proc/self/status').read().split('VmHWM:')[1].split()[0]\n"
        "atexit.register(lambda: print(peak(), file=sys.stderr))\n"
        "run_module('sds_actors', run_name='__main__')"
    )
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    line = [sys.executable, "-c", code, "search", *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True, check=False)
    assert done.returncode in (0, 1), done.stderr
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return f"{seconds:.1f} s, {int(done.stderr.split()[-1]) // 1024} MB"


def saved(target, scratch):
    if isinstance(target, str):
        return target
    Image.fromarray(target).save(scratch / "target.png")
    return scratch / "target.png"


def accuracy(targets):
    row("Target", "Right, of those with a top score of 0.75 or more", "Called a match", "Unsure")
    everything = []
    for name, kind in (targets.present() | targets.absent()).items():
        right, verdicts = [], []
        for seed, rng in seeded(
            10 if name == "JPEG sky" else 20 if name in targets.absent() else 40
        ):
            target, file = kind(rng)
            result = search(target, file, {"seed": seed}, engine="compiled")
            truth = scan(result.scenario)
            right += [result.best in truth] * (truth.score >= 0.75)
            verdicts.append(result.verdict)
        counts = (right, np.equal(verdicts, "match"), np.equal(verdicts, "unsure"))
        row(name, *(f"{sum(each)} of {len(each)}" for each in counts))
        everything += right
    row("all", f"{sum(everything)} of {len(everything)}", interval(everything))


def refinements(targets):
    variants = {
        "plain": {},
        "verification": {"verify.patience": 16},
        "near-miss": {"protocol.near_miss": 1},
        "near-miss 2": {"protocol.near_miss": 2},
        "two-way": {"protocol.two_way": True},
    }
    repetitive = "aaaaaaah" * 500 + "hahahaha" + "aaaaaaah" * 500
    laughter = "aaaaaaah" * 500 + "ha" * 12 + "!" + "aaaaaaah" * 500
    short = targets.text[20_000:40_000]
    problems = {
        "phrase": lambda rng: {"space": short, "target": make.piece(rng, short, 30, 30)},
        "runner-up": lambda rng: dict(
            zip(("target", "space"), make.rivals(rng, short), strict=True)
        ),
        "hahahaha": lambda rng: {"space": repetitive, "target": "hahahaha"},
        "end of a laugh": lambda rng: {"space": laughter, "target": "hahahaha!"},
    }
    for name, problem in problems.items():
        for variant, changes in variants.items():
            right, times = [], []
            for seed, rng in seeded(100):
                scenario = Scenario(seed=seed, agents=200, problem=problem(rng)).replace(changes)
                result = simulate(scenario, engine="compiled")
                right.append(result.best in scan(scenario))
                times.append(result.time)
            row(name, variant, interval(right), f"time {median(times)}")


def near(track, places):
    return np.array(
        [
            best is not None and np.abs(np.subtract(place, best.mapping)).max(axis=-1).min() <= 2
            for best, place in zip(track, places, strict=True)
        ]
    )


def follow(way, patch, video, seed):
    if way == "search":
        return search(patch, video, {"seed": seed}, engine="compiled")
    scenario = Scenario(seed=seed, problem={"file": video, "target": patch})
    changes = {} if way == "scenario" else {"protocol.near_miss": 0}
    return simulate(scenario.replace(changes), engine="compiled")


def tracking(targets):
    for quality in (None, 85):
        for way in ("search", "scenario", "no near-miss"):
            kept, firsts = [], []
            for seed, rng in seeded(12):
                background, other = targets.pixels[:: rng.choice([1, -1])]
                patch = make.textured(rng, other, rng.choice([12, 16, 24, 32]))
                patch, video, path = make.moving(rng, background, patch, 40)
                if quality:
                    video = np.stack([make.jpeg(frame, quality) for frame in video])
                hits = near(follow(way, patch, video, seed).track, path)
                if hits.any():
                    firsts.append(int(hits.argmax()))
                    kept.append(hits[hits.argmax() :])
            worst = min(each.mean() for each in kept)
            frames = f"{np.concatenate(kept).mean():.1%} of frames, worst run {worst:.0%}"
            row(f"JPEG {quality}", way, f"first found in frames {sorted(firsts)}", frames)


def cockatoo(targets):
    for name, count, runs in (("cockatoo_256.gif", 30, 8), ("cockatoo.mp4", 20, 3)):
        frames = open_video(targets.folder / name).frames(3)
        video = np.stack(list(islice(frames, count)))
        found = {"search": [], "scenario": []}
        for seed, rng in seeded(runs):
            patch = make.textured(rng, video[0], 16)
            problem = {"file": video, "target": patch}
            truths, scanning = timed(list, scan_frames(Scenario(problem=problem)))
            places = [np.transpose(np.divmod(each.mappings, video.shape[2])) for each in truths]
            top = np.mean([each.score for each in truths])
            for way, own in found.items():
                result, seconds = timed(follow, way, patch, video, seed)
                score = np.mean([best.score if best else 0 for best in result.track])
                own.append((near(result.track, places).mean(), score, top, seconds, scanning))
        for way, own in found.items():
            form = "{:.0%} of frames | score {:.3f}, scan {:.3f} | {:.1f} s, scan {:.1f} s"
            row(name, way, form.format(*np.mean(own, axis=0)))
    clip = targets.folder / "cockatoo_256.gif"
    strangers = ((seed, make.cut(rng, targets.pixels[1], 16)) for seed, rng in seeded(12))
    claims = [follow("search", patch, clip, seed).significant for seed, patch in strangers]
    row("absent from the GIF", f"{sum(claims)} of {len(claims)} called a match")
    whole = targets.folder / "cockatoo.mp4"
    patch = saved(make.textured(np.random.default_rng(0), video[0], 16), targets.scratch)
    for count in (28, 280):
        limit = ("--set", f"halt.max_time={50 * count}", "--set", "problem.frame_time=50")
        row(f"{count} frames", command("--seed", FIRST_SEED, *limit, patch, whole))


def fourier_scan(text, target):
    """A scan whose cost hardly grows with the target."""
    text, target = (np.frombuffer(each.encode("utf-32-le"), np.uint32) for each in (text, target))
    layers = ((np.float32(text == atom), np.float32(target == atom)) for atom in set(target))
    return sum(oaconvolve(space, wanted[::-1], "valid") for space, wanted in layers).argmax()


def race(target, file):
    runs = [timed(search, target, file, {"seed": seed}, engine="compiled") for seed, _ in seeded(5)]
    problem = load_problem(runs[0][0].scenario.problem)
    scanning = min(timed(problem.scan)[1] for _ in range(2))
    return f"search {np.median([seconds for _, seconds in runs]):.3f} s, scan {scanning:.3f} s"


def crossover(targets):
    rng = np.random.default_rng(FIRST_SEED)
    for length in (30, 300, 3000, 10_000, 30_000, 100_000):
        exact = make.piece(rng, targets.text, length, length)
        changed = make.mutate(rng, exact, length // 10, make.LETTERS)
        fourier = timed(fourier_scan, targets.text, changed)[1]
        races = (race(target, targets.book) for target in (exact, changed))
        row(f"{length} characters", *races, f"Fourier {fourier:.3f} s")
    for side in (8, 16, 32, 64, 128):
        exact = make.textured(rng, targets.pixels[0], side)
        races = (race(target, targets.pictures[0]) for target in (exact, make.jpeg(exact, 85)))
        row(f"{side} pixels square", *races)


def growth(targets):
    """An inexact target makes `search` run its whole course, so its time hardly depends on luck."""
    rng, scratch = np.random.default_rng(FIRST_SEED), targets.scratch
    phrase = make.letters(rng, make.LETTERS, 30)
    patch = make.textured(rng, targets.pixels[1], 24)
    for times in (1, 10, 100):
        (scratch / "long.txt").write_text(targets.text * times + phrase, "utf-8")
        row(f"text x {times}", command("--seed", 1, "?" + phrase[1:], scratch / "long.txt"))
    for times in (1, 10):
        tiles = [targets.pixels[1], *[targets.pixels[1][::-1]] * (times - 1)]
        Image.fromarray(np.concatenate(tiles)).save(scratch / "tall.png")
        target = saved(make.jpeg(patch, 85), scratch)
        row(f"pixels x {times}", command("--seed", 1, target, scratch / "tall.png"))


def genome(targets):
    rng, file = np.random.default_rng(FIRST_SEED), targets.scratch / "large.fa"
    lines = np.frombuffer(b"ACGT", np.uint8)[rng.integers(4, size=(1_250_000, 81), dtype=np.uint8)]
    lines[:, -1] = ord("\n")
    file.write_bytes(b">random\n" + lines.tobytes())
    target = lines[777_777, :40].tobytes().decode()
    problem, loading = timed(
        load_problem, Scenario(problem={"file": file, "target": target}).problem
    )
    row("100 MB", f"load {loading:.1f} s", f"scan {timed(problem.scan)[1]:.1f} s")
    row("start and load", command("--set", "halt.max_time=1", target, file))
    row("exact target", *(command("--seed", seed, target, file) for seed, _ in seeded(3)))


PARTS = (accuracy, refinements, tracking, cockatoo, crossover, growth, genome)

if __name__ == "__main__":
    names = [part.__name__ for part in PARTS]
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(names):
        sys.exit(f"{__doc__}The parts are {', '.join(names)}.")
    with tempfile.TemporaryDirectory() as scratch:
        targets = make.Targets(Path(sys.argv[1]), Path(scratch))
        search("Alice", targets.book, engine="compiled")  # load the engine
        for part in PARTS:
            if part.__name__ in (sys.argv[2:] or names):
                print(f"\n{part.__name__}")
                part(targets)
