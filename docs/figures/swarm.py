"""Make swarm.gif: a real run, in which 1,000 agents find a lone house in a drawn landscape."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from sds_actors import Scenario, report, simulate

WIDTH, HEIGHT = 160, 80
HOUSE = (104, 44, 128, 66)


def landscape() -> Image.Image:
    rng = np.random.default_rng(3)
    rows, columns = np.mgrid[:HEIGHT, :WIDTH]
    pixels = np.linspace((70, 130, 200), (250, 230, 205), HEIGHT)[rows]
    for height, colour in ((26, (110, 125, 160)), (40, (70, 115, 115)), (54, (85, 140, 80))):
        ridge = height + sum(
            12 / waves * np.sin(waves * columns / 45 + rng.uniform(0, 7)) for waves in (2, 3, 7)
        )
        pixels[rows > ridge] = colour
    grain = rng.normal(0, 1, (HEIGHT, WIDTH, 1)) * np.where(rows > 20, 9, 4)[..., None]
    picture = Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8))
    pen = ImageDraw.Draw(picture)
    pen.rectangle((108, 54, 123, 63), "#f4ecd8")
    pen.polygon([(105, 54), (115, 46), (116, 46), (126, 54)], "#a33b2e")
    pen.rectangle((111, 58, 113, 63), "#5b3a29")
    pen.rectangle((117, 57, 120, 59), "#39607a")
    return picture


def main(out: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, picture = Path(name), landscape()
        picture.save(folder / "landscape.png")
        picture.crop(HOUSE).save(folder / "house.png")
        problem = {"file": folder / "landscape.png", "target": folder / "house.png", "tolerance": 5}
        scenario = Scenario(
            seed=1, agents=1000, problem=problem, halt={"threshold": 0.8, "hold": 0}
        )
        result = simulate(scenario, log=folder / "run.jsonl")
        report(folder / "run.jsonl", out, force=True)
    print(f"Found {result.best} at time {result.time:g}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_suffix(".gif"))
