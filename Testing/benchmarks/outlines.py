"""How well outlines from elsewhere and corrected ones are judged: the doubts, and the volume's range.

Each scan's reference stands for a sound outline. Simulated users, careless ones too, correct the automatic one.
"""

import argparse
import pickle
import time
from collections import defaultdict
from unittest import mock

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.imaging.geometry import image_like, volume_ml
from ProstateSegmentationLib.imaging.window import Window
from ProstateSegmentationLib.io.reading import read_scan
from ProstateSegmentationLib.quality.assessment import reassess
from Testing.benchmarks.clicks import User, edge_voxels
from Testing.benchmarks.collection import SETS, add_work_option
from Testing.benchmarks.table import print_header, print_row

CLICKS = (1, 3, 6, 12)


class Session:
    """The corrections that each kind of user gives to one automatic result."""

    def __init__(self, result, reference, seed):
        self.result, self.random = result, np.random.default_rng(seed)
        self.window = Window.around([result.gland, reference], 12.0)
        self.spacing_mm = self.window.grid.spacing_mm
        self.truth, self.mask = (self.window.read(image) > 0 for image in (reference, result.gland))
        self.user = User(self.truth, self.spacing_mm, self.random)
        self.own_slice = {self.window.slices({"": n})[""]: n for n in range(self.window.whole.shape[0])}

    def corrected(self, points_mm=(), ends=()):
        """None if the corrections are refused."""
        points = self.window.to_lps(self.window.grid.start_mm + np.reshape(points_mm, (-1, 3)))
        slices = [self.own_slice[int(np.clip(end, 0, len(self.truth) - 1))] for end in ends]
        try:
            return psl.apply_corrections(self.result, psl.Corrections((), points, *slices))
        except psl.InputError:
            return None

    def anywhere(self, count, jitter_mm, bias_mm=0.0):
        """Points at random places on the true edge, off by ``bias_mm`` outwards and by a random amount in the slice."""
        chosen = self.random.choice(len(self.user.edge), count)
        outwards = self.user.outwards[chosen]
        off_mm = (bias_mm * outwards + self.random.normal(0, jitter_mm, (count, 3))) * (0, 1, 1)
        return (self.user.edge[chosen] + outwards / 2) * self.spacing_mm + off_mm

    def careful(self):
        points_mm, result = [], self.result
        for count in range(1, CLICKS[-1] + 1):
            points_mm.append(self.user.click(self.window.read(result.gland) > 0))
            result = self.corrected(points_mm) or result
            if count in CLICKS:
                yield "At the worst place", count, result

    def cases(self):
        """(user, clicks, result)."""
        yield from self.careful()
        edge_mm = edge_voxels(self.mask) * self.spacing_mm
        for count in CLICKS:
            yield "Anywhere on the edge", count, self.corrected(self.anywhere(count, 0.7))
            yield "Off by 3 mm at random", count, self.corrected(self.anywhere(count, 3.0))
            bias_mm = self.random.choice([-1.5, 1.5])
            yield "All 1.5 mm inside, or all outside", count, self.corrected(self.anywhere(count, 1.0, bias_mm))
            yield "On the automatic outline", count, self.corrected(edge_mm[self.random.choice(len(edge_mm), count)])
        ends = self.user.ends
        yield "The two ends", 0, self.corrected(ends=ends)
        yield "The two ends", 6, self.corrected(self.anywhere(6, 0.7), ends)
        yield "Ends off by a slice", 0, self.corrected(ends=ends + self.random.choice([-1, 1], 2))
        inside_mm = np.argwhere(self.truth) * self.spacing_mm
        yield "Blunder: base set mid-gland", 0, self.corrected(ends=(ends[0], ends.sum() // 2))
        yield "Blunder: points inside", 12, self.corrected(inside_mm[self.random.choice(len(inside_mm), 12)])
        yield "Blunder: a point at the centre", 1, self.corrected(inside_mm.mean(axis=0))
        leftmost = self.user.edge[self.user.edge[:, 2].argmax()] * self.spacing_mm
        yield "Blunder: a point 15 mm outside", 1, self.corrected(leftmost + np.array([0, 0, 15]))


def corrected_cases(name, arguments):
    """For each scan: its file, true volume and automatic quality, and each user's history."""
    path = arguments.work / f"outlines-{name}.pickle"
    if not (arguments.reuse and path.exists()):
        rows = []
        for seed, (case, library) in enumerate(SETS[name](arguments.work)[:: arguments.every]):
            result, reference = psl.segment(case.image, library=library), sitk.ReadImage(case.label)
            cases = Session(result, reference, seed + arguments.seed).cases()
            histories = [(user, count, one.history) for user, count, one in cases if one]
            rows.append((case.image, volume_ml(reference), result.quality, histories))
        path.write_bytes(pickle.dumps(rows))
    return pickle.loads(path.read_bytes())
