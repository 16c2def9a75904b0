"""Synthetic MR DICOM series, for tests."""

import shutil
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.filereader import dcmread
from pydicom.filewriter import dcmwrite
from pydicom.uid import EnhancedMRImageStorage, ExplicitVRLittleEndian, MRImageStorage, generate_uid


def _decimals(values):
    return [f"{value:.10g}" for value in values]


def save(dataset, path):
    """Write a dataset as a DICOM file, under pydicom 2 or 3."""
    dataset.file_meta.MediaStorageSOPClassUID = dataset.SOPClassUID
    dataset.file_meta.MediaStorageSOPInstanceUID = dataset.SOPInstanceUID
    dataset.preamble = bytes(128)
    dataset.file_meta.FileMetaInformationGroupLength = 0
    dataset.file_meta.FileMetaInformationVersion = b"\0\1"
    dataset.file_meta.ImplementationClassUID = generate_uid(entropy_srcs=["implementation"])
    if pydicom.__version__.startswith("2."):
        dataset.is_little_endian = dataset.file_meta.TransferSyntaxUID.is_little_endian
        dataset.is_implicit_VR = dataset.file_meta.TransferSyntaxUID.is_implicit_VR
    dcmwrite(path, dataset)


def write_series(image, folder, **tags) -> list[Path]:
    """Write a 3D image as one T2 series, a file a slice, and return the files in the image's slice order.

    ``tags`` are DICOM keywords that replace the defaults; None leaves one out, and a function is
    called with the slice's index. Whole numbers from 0 to 65535 are stored exactly, others rescaled.
    All series belong to one patient and study unless ``tags`` say otherwise.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    voxels = sitk.GetArrayFromImage(image).astype(float)
    rescale = {}
    if not np.array_equal(voxels, np.clip(voxels.round(), 0, 65535)):
        slope, intercept = np.ptp(voxels) / 60000 or 1, voxels.min()
        voxels = (voxels - intercept) / slope
        rescale = dict(zip(("RescaleSlope", "RescaleIntercept"), _decimals([slope, intercept]), strict=True))
    spacing, direction = image.GetSpacing(), np.reshape(image.GetDirection(), (3, 3))
    common = {
        "SOPClassUID": MRImageStorage,
        "SpecificCharacterSet": "ISO_IR 192",
        "ImageType": ["ORIGINAL", "PRIMARY", "M"],
        "Modality": "MR",
        "Manufacturer": "Synthetic",
        "PatientName": "Phantom^Synthetic",
        "PatientID": "PHANTOM-1",
        "PatientBirthDate": "19500101",
        "PatientSex": "M",
        "PatientPosition": "HFS",
        "BodyPartExamined": "PROSTATE",
        "StudyInstanceUID": generate_uid(entropy_srcs=["study"]),
        "StudyDate": "20200101",
        "StudyTime": "120000",
        "StudyID": "1",
        "AccessionNumber": "",
        "ReferringPhysicianName": "",
        "SeriesInstanceUID": generate_uid(),
        "SeriesNumber": 1,
        "SeriesDescription": "t2_tse",
        "FrameOfReferenceUID": generate_uid(entropy_srcs=["frame"]),
        "PositionReferenceIndicator": "",
        "ScanningSequence": "SE",
        "SequenceVariant": "SK",
        "ScanOptions": "",
        "MRAcquisitionType": "2D",
        "RepetitionTime": "5000",
        "EchoTime": "100",
        "EchoTrainLength": 25,
        "ImageOrientationPatient": _decimals(direction.T[:2].ravel()),
        "PixelSpacing": _decimals(spacing[1::-1]),
        "SliceThickness": f"{spacing[2]:.10g}",
        "Rows": voxels.shape[1],
        "Columns": voxels.shape[2],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 16,
        "BitsStored": 16,
        "HighBit": 15,
        "PixelRepresentation": 0,
        **rescale,
    }
    paths = []
    for index, pixels in enumerate(voxels.round().astype("<u2")):
        own = {
            "SOPInstanceUID": generate_uid(),
            "InstanceNumber": index + 1,
            "ImagePositionPatient": _decimals(image.TransformIndexToPhysicalPoint((0, 0, index))),
        }
        dataset = Dataset()
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        dataset.add_new("PixelData", "OW", pixels.tobytes())
        for keyword, value in (common | own | tags).items():
            value = value(index) if callable(value) else value
            if value is not None:
                setattr(dataset, keyword, value)
        paths.append(folder / f"{generate_uid()}.dcm")
        save(dataset, paths[-1])
    return paths


def rewrite(paths, change):
    """Apply ``change(dataset)`` to each file, in place."""
    for path in paths:
        read = dcmread(path)
        change(read)
        # A fresh dataset has no encoding of its own, so the transfer syntax may change.
        dataset = Dataset({element.tag: element for element in read})
        dataset.file_meta = read.file_meta
        save(dataset, path)


def item(**tags):
    """A sequence of one item."""
    dataset = Dataset()
    for keyword, value in tags.items():
        setattr(dataset, keyword, value)
    return [dataset]


def zipped(folder, path, method=zipfile.ZIP_DEFLATED) -> Path:
    """Move the files of a folder into a zip."""
    with zipfile.ZipFile(path, "w", method) as archive:
        for file in sorted(Path(folder).rglob("*")):
            archive.write(file, file.relative_to(folder))
    shutil.rmtree(folder)
    return Path(path)


def write_enhanced(volumes, path, echo_times_ms=(100,), shared=True) -> Path:
    """Write images on one grid as one Enhanced MR file, an echo each, with the frames from last to first.

    Unless ``shared``, each frame has its own pixel size and orientation, as from Siemens and Philips.
    """
    with tempfile.TemporaryDirectory() as folder:
        frames = [
            dcmread(file)
            for volume, echo in zip(volumes, echo_times_ms, strict=True)
            for file in write_series(volume, folder, EchoTime=echo)
        ][::-1]
    dataset = frames[0]
    dataset.SharedFunctionalGroupsSequence = item(
        PixelMeasuresSequence=item(PixelSpacing=dataset.PixelSpacing, SliceThickness=dataset.SliceThickness),
        PlaneOrientationSequence=item(ImageOrientationPatient=dataset.ImageOrientationPatient),
    )
    dataset.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=item(ImagePositionPatient=frame.ImagePositionPatient),
            MREchoSequence=item(EffectiveEchoTime=float(frame.EchoTime)),
            PixelValueTransformationSequence=item(
                RescaleSlope=frame.get("RescaleSlope", 1), RescaleIntercept=frame.get("RescaleIntercept", 0)
            ),
        )[0]
        for frame in frames
    ]
    if not shared:
        for groups in dataset.PerFrameFunctionalGroupsSequence:
            groups.update(dataset.SharedFunctionalGroupsSequence[0])
        dataset.SharedFunctionalGroupsSequence = item()
    dataset.PixelData = b"".join(frame.PixelData for frame in frames)
    dataset.SOPClassUID, dataset.NumberOfFrames = EnhancedMRImageStorage, len(frames)
    for keyword in (
        "ImagePositionPatient",
        "ImageOrientationPatient",
        "PixelSpacing",
        "EchoTime",
        "RescaleSlope",
        "RescaleIntercept",
    ):
        dataset.pop(keyword, None)
    save(dataset, path)
    return Path(path)
