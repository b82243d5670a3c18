"""Writes a small folder of images for images.yaml, with a subfolder for each class."""

import random
from pathlib import Path

from PIL import Image, ImageDraw

random.seed(0)
for shape in ("ellipse", "rectangle", "line"):
    folder = Path(__file__).parent / "shapes" / shape
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(100):
        image = Image.new("L", (16, 16))
        box = [random.randint(0, 4), random.randint(0, 4), random.randint(11, 15), random.randint(11, 15)]
        getattr(ImageDraw.Draw(image), shape)(box, fill=random.randint(128, 255))
        image.save(folder / f"{number}.png")
