"""A result's ADC map in the scene.

It is read from the study, or from a volume that the user has chosen. One node of the module's own shows it where it is
measured. If the user moves that node, the map counts where it is then displayed.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import SimpleITK as sitk

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.imaging.geometry import Geometry, same_grid, spacing_mm, to_lps
from ProstateSegmentationLib.io.adc import Adc, find_adc, read_adc
from ProstateSegmentationLib.registration.series import NO_SHIFT, shares_voxels

from ..background.sources import lie_together
from . import attributes, framing, nodes, study
from .nodes import Node, Volume
from .result_nodes import ResultNodes

#: In 10^-6 mm²/s. The same for every patient, so that equal values look alike.
_WINDOW = (0, 2400)
_SAME_SHIFT_MM = 0.01
#: The correlation from which two series on one grid are the same.
_SAME_VALUES = 0.99
#: The purpose of the aid that shows the high-b series.
HIGH_B = "high b"


def choose(volume: Node, other: Node) -> None:
    """Take another volume as this one's ADC map. None goes back to the study's own."""
    if other:
        nodes.read_volume(other)
    attributes.link(volume, "chosen_adc", other)
    attributes.set_value(volume, "adc_choices", (attributes.value(volume, "adc_choices") or 0) + 1)


def chosen(volume: Node) -> Node:
    return attributes.linked(volume, "chosen_adc")


def node_of(volume: Node) -> Node:
    """The volume node that shows the map, or None if none has been chosen or found."""
    return attributes.linked(volume, "adc") or chosen(volume)


def nodes_of(volume: Node) -> list[Node]:
    """The nodes whose place decides where the map counts."""
    return [node for node in (attributes.linked(volume, "adc"), chosen(volume)) if node]


def is_map(node: Node) -> bool:
    """Whether a node is the module's own copy of some volume's map."""
    return bool(attributes.text(node, "adc"))


def source_revision(volume: Node) -> object:
    """Changes with the user's choice, and with the chosen volume's voxels and place."""
    return attributes.value(volume, "adc_choices"), _place(chosen(volume), volume)


def read_source(volume: Node) -> Adc:
    """The chosen map or else the study's own, not yet aligned; or the reason why there is none."""
    node = chosen(volume)
    if not node:
        return find_adc(study.scan_of(volume, with_new_series=True))
    scan, image = study.scan_of(volume), nodes.read_as_displayed(node, volume).image()
    if files := nodes.dicom_files(node):
        # Its DICOM files know the units and the patient.
        with suppress(psl.InputError):
            found = read_adc(files if len(files) > 1 else files[0], scan)
            if found.image is None or lie_together(found.image, image):
                return found
    try:
        return as_placed(replace(read_adc(image, scan), name=node.GetName()), node, volume)
    except psl.InputError as refusal:
        return Adc(None, node.GetName(), str(refusal))


def as_placed(adc: Adc, node: Node, volume: Node) -> Adc:
    """A map that was read from a node. If that has a transform of its own, the reader has aligned it."""
    has_transform = node.GetParentTransformNode() is not volume.GetParentTransformNode()
    return replace(adc, reader_shift_mm=NO_SHIFT) if has_transform else adc


def place_revision(outline: ResultNodes) -> object:
    """Changes when the node that shows a result's map is moved. None if no node shows it."""
    node = attributes.linked(outline.volume, "adc")
    return _place(node, outline.volume) if node and attributes.linked(node, "result") is outline.segmentation else None


def with_map_as_displayed(outline: ResultNodes, result: psl.Result) -> psl.Result:
    """A result whose map lies where its node is displayed."""
    adc = result.adc
    if adc is None or adc.image is None:
        return result
    displayed = nodes.read_as_displayed(attributes.linked(outline.volume, "adc"), outline.volume).image()
    if same_grid(displayed, _as_measured(adc)):
        return result
    shift_mm = np.subtract(displayed.GetOrigin(), adc.image.GetOrigin())
    if Geometry.of(adc.image)._replace(origin=displayed.GetOrigin()).matches(Geometry.of(displayed)):
        is_fit = adc.fitted_shift_mm and np.allclose(shift_mm, adc.fitted_shift_mm, rtol=0, atol=_SAME_SHIFT_MM)
        return psl.with_adc_shift(result, None if is_fit else tuple(shift_mm.tolist()))
    turned = replace(adc, image=displayed, reader_shift_mm=NO_SHIFT, fitted_shift_mm=None, is_fitted=False)
    return psl.with_adc(result, turned)


def draw(outline: ResultNodes, adc: Adc | None) -> None:
    """Show a result's map where it is measured, in 10^-6 mm²/s. A node that is there already keeps its transform."""
    volume = outline.volume
    node = attributes.linked(volume, "adc")
    if adc is None or adc.image is None:
        if node and adc:
            nodes.remove(node)
        return
    image = _as_measured(adc)
    if not node:
        node = study.add_series(Volume.of(image), volume, "ADC")
        node.GetDisplayNode().AutoWindowLevelOff()
        node.GetDisplayNode().SetWindowLevelMinMax(*_WINDOW)
        attributes.set_value(node, "adc", True)
        attributes.link(volume, "adc", node)
    elif not (node.GetImageData() and _shows(node, volume, Volume.of(image))):
        nodes.write_volume(node, Volume.of(image))
        node.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
    attributes.link(node, "result", outline.segmentation)


def high_b(outline: ResultNodes, result: psl.Result) -> Node:
    """A node with the study's high-b series, moved as the ADC map is. A study that has none is refused."""
    scan, node = study.scan_of(outline.volume, with_new_series=True), outline.aid(HIGH_B)
    found = psl.aligned_high_b(scan, result.gland, result.adc)
    if found is None:
        raise psl.InputError("No high-b series was found in this DICOM study; load it, and show it as a foreground.")
    if node:
        nodes.write_volume(node, Volume.of(found.image))
    else:
        node = outline.add_aid(HIGH_B, nodes.add_volume(Volume.of(found.image), f"{outline.volume.GetName()} high b"))
        gland = result.history.outline.gland
        centre_lps = to_lps(result.gland, np.add(gland.first, np.divide(gland.shape, 2)))
        framing.set_window(node, centre_lps, float(np.max(gland.shape * spacing_mm(result.gland))))
    attributes.set_text(node, "warning", found.warning.message if found.warning else None)
    return node


def is_unaligned(node: Node, volume: Node, adc: Adc | None) -> bool:
    """Whether a node shows a map where it was acquired, and it is measured elsewhere."""
    if adc is None or adc.image is None or not any(adc.shift_mm or NO_SHIFT):
        return False
    return _is_copy(node, volume, adc.image)


def drawn_over(node: Node, outline: ResultNodes, region: psl.Region, adc: Adc | None) -> psl.Region:
    """A region that is about to be outlined over a volume node, which may be None.

    Over the map, it is measured in the very voxels that it covers, and moves with them. As in the library, so it does
    over a high-b series that has the map's voxels.
    """
    if node and node is not outline.volume and adc and adc.image is not None:
        measured = _as_measured(adc)
        if node is outline.aid(HIGH_B):
            is_on_map = shares_voxels(nodes.read_volume(node).geometry, Geometry.of(measured))
        else:
            is_on_map = _is_copy(node, outline.volume, measured)
        if is_on_map:
            return replace(region, source_grid=Geometry.of(adc.image), shift_mm=adc.shift_mm or NO_SHIFT)
    return replace(region, source_grid=None, shift_mm=NO_SHIFT)


def _is_copy(node: Node, volume: Node, image: sitk.Image) -> bool:
    """Whether a node displays a map in that place, in any units and voxel order."""
    if node not in study.scans():
        return False
    displayed = nodes.read_as_displayed(node, volume).image()
    if not lie_together(displayed, image):
        return False
    values = [np.nan_to_num(sitk.GetArrayFromImage(sitk.DICOMOrient(one, "LPS"))).ravel() for one in (displayed, image)]
    return all(map(np.ptp, values)) and bool(np.corrcoef(*values)[0, 1] > _SAME_VALUES)


def _as_measured(adc: Adc) -> sitk.Image:
    """A map with no fit is shown as it was acquired, for the reader to align."""
    assert adc.image is not None
    return adc.image if adc.aligned is None else adc.aligned


def _shows(node: Node, volume: Node, wanted: Volume) -> bool:
    displayed = nodes.read_as_displayed(node, volume)
    return displayed.geometry.matches(wanted.geometry) and np.array_equal(displayed.voxels, wanted.voxels)


def _place(node: Node, volume: Node) -> object:
    if not (node and node.GetImageData()):
        return None
    parents = [one.GetParentTransformNode() for one in (node, volume)]
    moves = [] if parents[0] is parents[1] else [(one, one and one.GetTransformToWorldMTime()) for one in parents]
    return nodes.revision_of(node), moves
