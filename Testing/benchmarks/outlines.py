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

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.imaging.geometry import image_like, to_lps, volume_ml
from ProstateSegmentationLib.imaging.window import Window
from ProstateSegmentationLib.io.reading import read_scan
from ProstateSegmentationLib.pipeline import supplied
from ProstateSegmentationLib.quality.assessment import MASK_FLAGS, OUTLINE_FLAGS, reassess
from ProstateSegmentationLib.quality.outline import CHECK_FLAGS
from Testing.benchmarks.clicks import User, edge_voxels
from Testing.benchmarks.collection import SETS, add_work_option
from Testing.benchmarks.quality import unseen_pelvis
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

    def corrected(self, points_mm=(), ends=(), curves=()):
        """None if the corrections are refused."""
        points = self.window.to_lps(self.window.grid.start_mm + np.reshape(points_mm, (-1, 3)))
        slices = [self.own_slice[int(np.clip(end, 0, len(self.truth) - 1))] for end in ends]
        try:
            return psl.apply_corrections(self.result, psl.Corrections(curves, points, *slices))
        except psl.InputError:
            return None

    def anywhere(self, count, jitter_mm, bias_mm=0.0):
        """Points at random places on the true edge, off by ``bias_mm`` outwards and by a random amount in the slice."""
        chosen = self.random.choice(len(self.user.edge), count)
        outwards = self.user.outwards[chosen]
        off_mm = (bias_mm * outwards + self.random.normal(0, jitter_mm, (count, 3))) * (0, 1, 1)
        return (self.user.edge[chosen] + outwards / 2) * self.spacing_mm + off_mm

    def curve(self, index):
        """Twelve points round the true edge of a slice, each off by 1 mm at random."""
        edge_mm = edge_voxels(self.truth[index]) * self.spacing_mm[1:]
        centre_mm, angles = edge_mm.mean(axis=0), np.linspace(-np.pi, np.pi, 12, endpoint=False)
        offsets_mm = edge_mm - centre_mm
        radii_mm = np.interp(angles, np.arctan2(*offsets_mm.T), np.hypot(*offsets_mm.T), period=2 * np.pi)
        radii_mm += self.spacing_mm[1] / 2 + self.random.normal(0, 1, 12)
        in_slice_mm = centre_mm + radii_mm[:, None] * np.column_stack([np.sin(angles), np.cos(angles)])
        points_mm = np.insert(in_slice_mm, 0, index * self.spacing_mm[0], axis=1)
        return self.window.to_lps(self.window.grid.start_mm + points_mm)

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
        curves = [self.curve(round(np.interp(share, (0, 1), ends))) for share in (0.25, 0.5, 0.75)]
        yield "Three curves", 0, self.corrected(curves=curves)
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


def share(truths):
    return f"{np.mean(truths):.0%} of {len(truths)}"


def report_corrected(arguments):
    rows, seconds = defaultdict(list), []
    for name in arguments.sets:
        for path, true_ml, quality, histories in corrected_cases(name, arguments):
            scan = read_scan(path)
            for user, count, history in histories:
                gland = history.outline.gland.image()
                began = time.process_time()
                judged = reassess(quality, scan, history)
                seconds.append(time.process_time() - began)
                if judged.volume_range_ml:
                    low, high = judged.volume_range_ml
                    half_width = (high - low) / 2 / volume_ml(gland)
                    doubted = any(flag.code in CHECK_FLAGS for flag in judged.flags)
                    row = (low <= true_ml <= high, name == "other-sites", half_width, doubted, count)
                    rows[user].append(row)
                    if not user.startswith("Blunder"):
                        rows["All but the blunders"].append(row)
    print_header("User", "Range holds", "At other hospitals", "Median half-width, by clicks", "Doubtful")
    for user, values in sorted(rows.items(), key=lambda pair: pair[0].startswith("All but")):
        holds, outside, widths, doubted, counts = np.array(values).T
        by_count = ", ".join(f"{count:.0f}: {np.median(widths[counts == count]):.0%}" for count in np.unique(counts))
        print_row(user, share(holds), share(holds[outside > 0]), by_count, share(doubted))
    print(f"\nJudging a correction takes {1000 * np.median(seconds):.0f} ms of processor time.\n")


def centred(other, label, offset_mm):
    """Another patient's label on the grid of ``label``, with its centre at an offset from that one's."""
    centres = [to_lps(image, np.argwhere(sitk.GetArrayViewFromImage(image)).mean(axis=0)) for image in (other, label)]
    shift = sitk.TranslationTransform(3, (centres[0] - centres[1] - offset_mm).tolist())
    return sitk.Resample(other, label, shift, sitk.sitkNearestNeighbor)


def supplied_copies(label, other, random):
    """(what it is, label, its meaning)."""
    gland, voxels = label > 0, sitk.GetArrayFromImage(label) > 0
    used, slices = np.flatnonzero(voxels.any(axis=(1, 2))), np.arange(len(voxels))[:, None, None]
    has_zones = sitk.GetArrayViewFromImage(label).max() > 1
    yield "The reference", label, "pz=1,tz=2"
    yield "Another patient's, centred on the gland", centred(other > 0, gland, 0), None
    yield "Another patient's, about 8 mm off", centred(other > 0, gland, random.normal(0, 5, 3)), None
    direction = random.normal(size=3)
    for mm in (5, 15):
        yield f"Moved by {mm} mm", centred(gland, gland, mm * direction / np.linalg.norm(direction)), None
    kept = {
        "Every second slice": (slices - used[0]) % 2 == 0,
        "One slice forgotten": slices != used[len(used) // 2],
        "The top third left out": slices < used[-(len(used) // 3)],
    }
    for name, some in kept.items():
        yield name, image_like((voxels & some).astype(np.uint8), label), None
    if has_zones:
        yield "Zones swapped", label, "pz=2,tz=1"
        yield "The transition zone alone", label == 2, None


def report_supplied(arguments):
    pairs = [pair for name in arguments.sets for pair in SETS[name](arguments.work)[:: arguments.every]]
    rows, random, seconds = defaultdict(list), np.random.default_rng(arguments.seed), []
    for number, (case, library) in enumerate(pairs):
        scan, label = read_scan(case.image), sitk.ReadImage(case.label)
        other = sitk.ReadImage(pairs[(number + random.integers(1, len(pairs))) % len(pairs)][0].label)
        # The built-in network has seen the Radboud scans, so the library under test stands in. It looks once a scan.
        with mock.patch.object(supplied, "load_library", return_value=library), unseen_pelvis(library):
            began = time.process_time()
            seen = psl.from_outline(scan, label > 0).quality
            checked = time.process_time()
            psl.segment(scan, library=library)
            seconds.append((checked - began, time.process_time() - checked))
        with mock.patch.object(supplied, "_scan_quality", return_value=seen):
            for name, copy, meaning in supplied_copies(label, other, random):
                result = psl.from_outline(scan, copy, labels=meaning)
                doubted = any(flag.code in OUTLINE_FLAGS and flag.code not in MASK_FLAGS for flag in result.flags)
                rows[name].append((doubted, abs(result.volume_ml / volume_ml(label) - 1)))
    print_header("Outline from elsewhere", "Doubtful by this check", "Mean error of the volume", "Where not doubtful")
    for name, values in rows.items():
        doubted, errors = np.array(values).T
        passed = "" if doubted.all() else f"{errors[doubted == 0].mean():.0%}"
        print_row(name, f"{doubted.sum():.0f} of {len(doubted)}", f"{errors.mean():.0%}", passed)
    check_s, segment_s = np.median(seconds, axis=0)
    print(f"\nReading and checking an outline takes {check_s / segment_s:.2f} of a segmentation's processor time.\n")


def main():
    parts = {"supplied": report_supplied, "corrected": report_corrected}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=f"of {', '.join(parts)}")
    parser.add_argument("--sets", nargs="+", default=["other-sites", "cross-validation"], choices=SETS)
    parser.add_argument("--every", type=int, default=1, help="take only every so many scans, for a quick run")
    parser.add_argument("--seed", type=int, default=2000, help="the constants were chosen with the seeds 0 and 1000")
    parser.add_argument("--reuse", action="store_true", help="judge the last run's corrections with today's constants")
    add_work_option(parser)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    for part in arguments.parts:
        parts[part](arguments)


if __name__ == "__main__":
    main()
