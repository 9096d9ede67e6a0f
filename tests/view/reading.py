"""Reads a picture back from its SVG, as an eye would: by where things are drawn."""

import json
import re
from xml.etree import ElementTree

import numpy as np

SVG = "{http://www.w3.org/2000/svg}"
_RECTANGLE = re.compile(r"M(\d+) (\d+)h(\d+)v(\d+)h-\d+z")


class Grid:
    """`labels` and `meanings` are by row and column from `first`, where each cell is `step` elements."""

    def __init__(self, node):
        facts = json.loads(node.get("data-cells"))
        self.first, self.step, shape, (dx, dy) = (tuple(facts[key]) for key in ("first", "step", "shape", "px"))
        self.labels, self.meanings, self.colours = np.full((3, *shape), "", object)
        self.is_hatched = np.zeros(shape, bool)
        for text in node.findall(f"{SVG}text"):
            chars = len(text.text) * dx // int(text.get("textLength"))
            self.labels[int(float(text.get("y")) // dy)] = [each.strip() for each in re.findall("." * chars, text.text)]
        for path in node.findall(f"{SVG}path[@fill]"):
            for x, y, width, height in (map(int, each) for each in _RECTANGLE.findall(path.get("d"))):
                area = np.s_[y // dy : (y + height) // dy, x // dx : (x + width) // dx]
                if path.get("fill").startswith("url"):
                    self.is_hatched[area] = True
                else:
                    self.meanings[area], self.colours[area] = path.get("data-meaning", ""), path.get("fill")

    def label(self, row, column):
        return self.labels[row - self.first[0], column - self.first[1]]

    def where(self, meaning):
        """The first element of each cell whose legend entry starts so."""
        found = np.argwhere(np.vectorize(lambda each: each.startswith(meaning))(self.meanings))
        return {tuple(each) for each in (found * self.step + self.first).tolist()}


def grids(picture):
    return [Grid(node) for node in ElementTree.fromstring(picture.svg()).findall(".//*[@data-cells]")]


def texts(picture):
    return [node.text for node in ElementTree.fromstring(picture.svg()).iter(f"{SVG}text")]


def cells(rows, columns):
    return {(row, column) for row in rows for column in columns}
