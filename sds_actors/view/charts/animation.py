"""An animated GIF of agents gathering on a picture, or following a video."""

import io
import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw, ImageFont

from sds_actors.core.clusters import cluster_size
from sds_actors.errors import InputError
from sds_actors.replaying.lineage import clusters
from sds_actors.replaying.run_log import RunLog
from sds_actors.view.charts.style import AMBER, INK, SKY
from sds_actors.view.run_view import Run
from sds_actors.view.words import number

MOMENTS = 60
# Sizes in pixels.
_SIDE = 640  # the picture's longer one
_STRIP = 30  # the height of the line of text below it
_LEAST_WIDTH = 420  # which that line needs
_RING = 70  # the most that a cluster's dots keep clear around its place
_DOTS = 1500  # in a larger swarm a dot stands for several agents
_STEP_MS, _END_MS = 130, 2000
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
_INKS = [level for name in (AMBER, INK, SKY, "white") for level in ImageColor.getrgb(name)]


def gif(log: RunLog) -> bytes:
    """The bytes of a GIF file that shows the active agents at about `MOMENTS` times."""
    run = Run(log)
    if not run.is_visual:
        raise InputError(
            f"An animation needs a picture or a video, but problem.kind is "
            f"{run.scenario.problem.kind}. Make an .html report."
        )
    if run.missing:
        raise InputError(f"An animation needs the run's input files (--inputs). {run.missing}")
    times = _moments(run)
    states = zip(times, _backdrops(run, times), (run.log or log).holdings(times), strict=True)
    first, *rest = (_draw(run, time, *backdrop, held) for time, backdrop, held in states)
    file = io.BytesIO()
    durations = [_STEP_MS] * len(rest) + [_END_MS]
    first.save(file, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    return file.getvalue()


def _moments(run: Run) -> list[float]:
    """Even steps to the end. A video has whole steps to each frame, or whole frames to a step."""
    end, frame_time = run.result.time, getattr(run.scenario.problem, "frame_time", None)
    step = end / MOMENTS
    if not step:
        return [end]
    if frame_time and step <= frame_time:
        step = frame_time / (frame_time // step)
    elif frame_time:
        step = frame_time * math.ceil(step / frame_time)
    return [round(time, 6) for time in np.arange(0, end - step / 2, step).tolist()] + [end]


def _backdrops(run: Run, times: list[float]) -> Iterator[tuple[Image.Image, float]]:
    """What the agents were searching at each time, and how much it was enlarged."""
    frames, shown = enumerate(run.frames()), -1
    frame_time = getattr(run.scenario.problem, "frame_time", math.inf)
    for time in times:
        wanted = max(math.ceil(time / frame_time - 1e-6) - 1, 0)
        if wanted > shown:
            for shown, pixels in frames:
                if shown == wanted:
                    backdrop = _backdrop(pixels)
                    break
        yield backdrop


def _backdrop(pixels: NDArray[np.uint8]) -> tuple[Image.Image, float]:
    """A frame at the animation's size, with few enough colours to leave room for the dots' own."""
    scale = _SIDE / max(pixels.shape[:2])
    height, width = (max(round(side * scale), 1) for side in pixels.shape[:2])
    blend = Image.Resampling.NEAREST if scale > 1 else Image.Resampling.LANCZOS
    canvas = Image.new("RGB", (max(width, _LEAST_WIDTH), height + _STRIP), INK)
    canvas.paste(Image.fromarray(pixels).resize((width, height), blend))
    reduced = canvas.quantize(120, Image.Quantize.MAXCOVERAGE)
    reduced.putpalette([*(reduced.getpalette() or ()), *_INKS])
    return reduced, scale


def _draw(
    run: Run, time: float, backdrop: Image.Image, scale: float, held: NDArray[np.int64]
) -> Image.Image:
    """One moment. `held` has each agent's mapping, or -1 if it is inactive."""
    assert run.log is not None
    image, (tall, broad) = backdrop.copy(), run.picture.shape
    pen, found = ImageDraw.Draw(image), clusters(held, run.log.header.honest)
    least = cluster_size(run.scenario.halt.min_cluster, run.log.header.honest)
    stride = -(-len(held) // _DOTS)
    for mapping, dots, _ in clusters(held[::stride], len(held)).reverse().iter_rows():
        row, column = divmod(mapping, run.log.header.width)
        centre = (column + broad / 2) * scale, (row + tall / 2) * scale
        if dots * stride >= least:
            _dots(pen, *centre, dots, AMBER, min(math.hypot(tall, broad) * scale / 2, _RING))
        else:
            _dots(pen, *centre, dots, SKY, 0)
    largest = found["agents"][0] if len(found) else 0
    if largest >= least:
        row, column = divmod(found["mapping"][0], run.log.header.width)
        box = [edge * scale for edge in (column, row, column + broad, row + tall)]
        pen.rectangle(box, outline="white", width=2)
    top = image.height - _STRIP
    pen.rectangle((0, top, *image.size), INK)
    words = (
        f"time {number(round(time, 1))}    {found['agents'].sum():,} of "
        f"{run.log.header.honest:,} active    largest cluster {largest:,}"
    )
    pen.text((10, top + 6), words, "white", ImageFont.load_default(15))
    return image


def _dots(pen: ImageDraw.ImageDraw, x: float, y: float, dots: int, colour: str, gap: float) -> None:
    """Agents on one mapping are spread like a sunflower's seeds, around what they have found."""
    for dot in range(dots):
        reach, angle = math.sqrt(gap**2 + 8 * dot), dot * _GOLDEN_ANGLE
        spot = round(x + reach * math.cos(angle)), round(y + reach * math.sin(angle))
        pen.circle(spot, 2 if gap else 3, colour, INK)
