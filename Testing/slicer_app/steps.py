"""Steps and checks that several scenarios share."""

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from DICOMLib import DICOMUtils
from vtk.util import numpy_support

from ProstateSegmentationLib.data.phantom import make_phantom
from Testing.dicom_series import write_series
from Testing.slicer_module.series import ellipse, in_plane

FLIP = np.array([-1, -1, 1])


def gland_slices(outline):
    return np.flatnonzero(sitk.GetArrayViewFromImage(outline.shown_result().gland).any(axis=(1, 2))).tolist()


def point_in(outline, index, left=0.0, back=0.0):
    """A RAS point in a slice: the gland's middle, moved by fractions of its half-width and half-height there."""
    gland = outline.shown_result().gland
    rows, columns = np.nonzero(sitk.GetArrayViewFromImage(gland)[index])
    x, y = ((one.max() + one.min() + share * np.ptp(one)) / 2 for one, share in ((columns, left), (rows, back)))
    return FLIP * gland.TransformContinuousIndexToPhysicalPoint((x, y, float(index)))


def middle(outline, left=0.0, back=0.0):
    return point_in(outline, int(np.median(gland_slices(outline))), left, back)


def ring(user, centre, radius_mm, view="Red"):
    """Six RAS points around a centre, in a view's plane."""
    axes = slicer.util.arrayFromVTKMatrix(user.slice_node(view).GetSliceToRAS())[:3, :2].T
    return ellipse(centre, *radius_mm * axes, count=6)


def segment_demo(user):
    user.press(user.panel.scan.demo)
    user.press(user.panel.scan.segment)
    return user.panel.outline


def add_lesion(user, left=0.5, back=0.45, radius_mm=5.0):
    """Outline a lesion in the axial and the sagittal view. Returns its centre."""
    centre = middle(user.panel.outline, left, back)
    user.place(user.panel.lesions.add, ring(user, centre, radius_mm))
    user.place(user.panel.lesions.draw, ring(user, centre, radius_mm, "Yellow"), "Yellow")
    return centre


def write_study(folder, seed=0, shift_mm=0.0):
    """A synthetic study whose headers' window leaves the gland dark, and whose sagittal T2 lies ``shift_mm`` off."""
    image, window = make_phantom(seed, tilt_degrees=10).image, {"WindowCenter": 9000, "WindowWidth": 18000}
    write_series(image, folder / "axial", **window)
    sagittal = in_plane(image, "sag", shift_mm)
    write_series(sagittal, folder / "sagittal", SeriesDescription="t2_tse_sag", SeriesNumber=9, **window)
    return folder


def load_study(user, folder):
    """Import a folder into a new DICOM database, and load its patient as the DICOM module does."""
    assert DICOMUtils.openTemporaryDatabase(str(user.folder / "database")) is not None
    slicer.util.selectModule("DICOM")
    DICOMUtils.importDicom(str(folder))
    DICOMUtils.loadPatientByUID(slicer.dicomDatabase.patients()[0])
    user.open_module()


def gland_share_of_3d_view():
    """The share of the 3D view's pixels, as it is rendered, that are more red than the blue background."""
    view, grab = slicer.app.layoutManager().threeDWidget(0).threeDView(), vtk.vtkWindowToImageFilter()
    view.forceRender()
    grab.SetInput(view.renderWindow())
    grab.Update()
    red, _green, blue = numpy_support.vtk_to_numpy(grab.GetOutput().GetPointData().GetScalars()).T
    return np.mean(red > blue)


def check_layout(user, *in_sight):
    """The status and some controls are in sight, and no row or text is cut."""
    panel = user.panel
    assert (user.window.width, user.window.height) == user.size, "the window has outgrown the screen"
    pinned = [panel.result.volume, panel.result.quality] if panel.outline else []
    for widget in (*pinned, *in_sight):
        assert user.is_in_sight(widget), f"{widget.text!r} is out of sight"
    assert not panel.frame.body.horizontalScrollBar().maximum, "a row is wider than the panel"
    for label in panel.frame.widget.findChildren("QLabel"):
        if label.visible and label.wordWrap:
            assert label.height >= label.heightForWidth(label.width), f"{label.text!r} is clipped"
    for button in panel.frame.widget.findChildren("QPushButton"):
        if button.visible:
            assert button.height >= button.sizeHint.height(), f"{button.text!r} is squashed"
            assert button.width >= button.fontMetrics().horizontalAdvance(button.text), f"{button.text!r} is cut"
