"""Label files as other programs write them: Slicer segmentations, DICOM Segmentations and RT Structure Sets."""

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, RTStructureSetStorage, SegmentationStorage, generate_uid

from ProstateSegmentationLib.imaging.geometry import to_lps
from ProstateSegmentationLib.io.labels.opening import open_label
from ProstateSegmentationLib.io.labels.regions import further_regions
from Testing.dicom_series import save


def named(labels, *names, **fields):
    """A label image whose values 1, 2, ... are Slicer segments. Each further field has a text for each segment."""
    image = sitk.Image(labels)
    image.MakeUnique()
    for number, name in enumerate(names):
        own = {"Name": name, "LabelValue": number + 1, "Layer": 0} | {k: texts[number] for k, texts in fields.items()}
        for key, text in own.items():
            image.SetMetaData(f"Segment{number}_{key}", str(text))
    return image


def regions_beside(source, scan, meaning=None):
    """The further structures of an outline, without the cost of checking it against its scan."""
    return further_regions(open_label(source, scan), scan, meaning).regions


def item(**attributes):
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset


def code(value, meaning, scheme="SCT"):
    return [item(CodeValue=value, CodeMeaning=meaning, CodingSchemeDesignator=scheme)]


def _decimals(values):
    return [f"{value:.5f}" for value in np.ravel(values)]


def _save(path, storage, **attributes):
    dataset = item(SOPClassUID=storage, SOPInstanceUID=generate_uid(), **attributes)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    dataset.file_meta.MediaStorageSOPClassUID = storage
    dataset.file_meta.MediaStorageSOPInstanceUID = dataset.SOPInstanceUID
    save(dataset, path)
    return path


def write_seg(path, segments, kind="BINARY", stated_mm=None, **attributes):
    """``segments`` maps names to images on one grid. Empty frames are left out, and the others come last first."""
    grid = next(iter(segments.values()))
    planes = {number: sitk.GetArrayFromImage(image) for number, image in enumerate(segments.values(), 1)}
    if kind == "LABELMAP":
        planes = {0: sum(number * mask for number, mask in planes.items())}
    frames = [(n, z, plane) for n, mask in planes.items() for z, plane in enumerate(mask) if plane.any()][::-1]
    pixels = np.array([plane for _, _, plane in frames], np.uint8)
    data = (np.packbits(pixels, bitorder="little") if kind == "BINARY" else pixels).tobytes()
    measures = item(PixelSpacing=_decimals(grid.GetSpacing()[1::-1]), SpacingBetweenSlices=stated_mm)
    turn = item(ImageOrientationPatient=_decimals(np.reshape(grid.GetDirection(), (3, 3)).T[:2]))
    standard = {
        "Modality": "SEG",
        "SegmentationType": kind,
        "MaximumFractionalValue": 200,
        "SegmentSequence": [item(SegmentNumber=n, SegmentLabel=name) for n, name in enumerate(segments, 1)],
        "SharedFunctionalGroupsSequence": [item(PixelMeasuresSequence=[measures], PlaneOrientationSequence=[turn])],
        "PerFrameFunctionalGroupsSequence": [
            item(
                PlanePositionSequence=[item(ImagePositionPatient=_decimals(to_lps(grid, np.array([z, 0, 0]))))],
                SegmentIdentificationSequence=[item(ReferencedSegmentNumber=number)],
            )
            for number, z, _ in frames
        ],
        "NumberOfFrames": len(frames),
        "Rows": pixels.shape[1],
        "Columns": pixels.shape[2],
        "BitsAllocated": 1 if kind == "BINARY" else 8,
        "PixelData": data + bytes(len(data) % 2),
    }
    return _save(path, SegmentationStorage, **standard | attributes)


def write_rtstruct(path, regions, kind="CLOSED_PLANAR", **attributes):
    """``regions`` maps names to lists of (n, 3) LPS contours. One point is a POINT, and two are an open line."""

    def contour(points):
        own = {1: "POINT", 2: "OPEN_PLANAR"}.get(len(points), kind)
        return item(ContourGeometricType=own, NumberOfContourPoints=len(points), ContourData=_decimals(points))

    return _save(
        path,
        RTStructureSetStorage,
        Modality="RTSTRUCT",
        StructureSetROISequence=[item(ROINumber=n, ROIName=name) for n, name in enumerate(regions, 1)],
        ROIContourSequence=[
            item(ReferencedROINumber=n, ContourSequence=[contour(points) for points in contours])
            for n, contours in enumerate(regions.values(), 1)
        ],
        **attributes,
    )


def circle(centre_mm, radius_mm, axes=None):
    """A contour in the plane of the first two columns of ``axes``; axial by default."""
    angles = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    plane = np.eye(3)[:, :2] if axes is None else axes[:, :2]
    return centre_mm + radius_mm * np.column_stack([np.cos(angles), np.sin(angles)]) @ plane.T


def sphere(centre_mm, radius_mm, step_mm, axes=None):
    """The contours of a ball, in planes ``step_mm`` apart."""
    normal = np.eye(3)[2] if axes is None else axes[:, 2]
    depths = np.arange(-(radius_mm // step_mm), radius_mm // step_mm + 1) * step_mm
    return [circle(centre_mm + d * normal, np.sqrt(radius_mm**2 - d**2), axes) for d in depths if abs(d) < radius_mm]
