"""How well other published labels of the Radboud scans agree with the reference."""

import numpy as np
import SimpleITK as sitk

from ProstateSegmentationLib.measurement.metrics import dice
from ProstateSegmentationLib.structures import ZONES
from Testing.benchmarks.table import print_header, print_row
from Testing.real_scans import DATA

SOURCES = {"promise12": "PROMISE12", "msd": "Medical Segmentation Decathlon"}


def main():
    print_header("Labels", "Scans", "Dice", "Worst", "Volume error", *(zone.name for zone in ZONES))
    for prefix, name in SOURCES.items():
        rows = []
        for path in sorted((DATA / "second-labels").glob(f"{prefix}-*")):
            first = DATA / "radboud" / "labels" / path.name.removeprefix(f"{prefix}-")
            other, reference = (sitk.GetArrayFromImage(sitk.ReadImage(each)) for each in (path, first))
            error = abs(np.count_nonzero(other) / np.count_nonzero(reference) - 1)
            zones = [dice(other == zone.label, reference == zone.label) for zone in ZONES if other.max() > 1]
            rows.append([dice(other, reference), error, *zones])
        overlap, error, *zones = np.transpose(rows)
        cells = [f"{overlap.mean():.3f}", f"{overlap.min():.3f}", f"{np.median(error):.1%}"]
        print_row(name, len(rows), *cells, *(f"{zone.mean():.3f}" for zone in zones))


if __name__ == "__main__":
    main()
