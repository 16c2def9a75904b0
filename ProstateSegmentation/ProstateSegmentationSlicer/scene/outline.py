"""One result in the scene: a case of the library, and the nodes that show it and take the user's edits."""

import re
import uuid
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

import numpy as np

import ProstateSegmentationLib as psl
from ProstateSegmentationLib._shared.arrays import Array
from ProstateSegmentationLib.corrections.history import History
from ProstateSegmentationLib.corrections.outline import Outline as Voxels
from ProstateSegmentationLib.corrections.outline import Start
from ProstateSegmentationLib.errors import Flag
from ProstateSegmentationLib.imaging.geometry import Geometry, same_grid
from ProstateSegmentationLib.imaging.masks import fit_zones
from ProstateSegmentationLib.quality.assessment import without_approval
from ProstateSegmentationLib.result.editing import reconcile
from ProstateSegmentationLib.structures import GLAND, ZONES

from . import adc, attributes, drawing, margins, markups, nodes, segments, storage, study, typed_psa
from .markups import Edit
from .nodes import Node, Volume
from .result_nodes import ResultNodes
from .segments import Mask
from .storage import OpenCase

_GLAND = segments.segment_id(GLAND)
_EMPTY = "The Prostate segment is empty or deleted; undo that edit, or segment the scan again."
_OTHER_VOXELS = Flag(
    "uncertain", "The volume's voxels have changed since this outline was made; check that it is the same scan."
)


class Outline(ResultNodes):
    """Its properties are those of the last `update`, which every method begins with."""

    @classmethod
    def all(cls) -> list["Outline"]:
        """Every result in the scene, the oldest first."""
        return [cls(node) for node in nodes.nodes_of_class("vtkMRMLSegmentationNode") if attributes.is_result(node)]

    @classmethod
    def create(cls, volume: Node, result: psl.Result, *, likelihood: bool = False) -> "Outline":
        """New nodes for a result. Earlier results stay in the scene, so no edit is ever overwritten.

        Parameters
        ----------
        volume
            The scan's node.
        result
            Of that scan. If it has no PSA, it takes the one that was typed for the volume.
        likelihood
            Whether to add the likelihood map as a volume.
        """
        outline = cls.add_for(volume)
        if result.psa:
            typed_psa.set_text(volume, repr(result.psa.ng_per_ml).removesuffix(".0"))
        if likelihood and result.likelihood is not None:
            node = nodes.add_volume(Volume.of(result.likelihood), f"{outline.segmentation.GetName()} likelihood")
            attributes.link(outline.segmentation, "likelihood", outline.adopt(node))
        result = _with_segment_ids(reconcile(result))
        case = storage.open_cases()[outline.segmentation] = OpenCase(result, result)
        case.adc_source = adc.source_revision(volume) if result.adc else None
        try:
            outline._commit(result)
            outline.update()
        except Exception:
            outline.remove()
            raise
        return outline

    def remove(self) -> None:
        """Delete the result's nodes, and their folder if it then is empty."""
        folder = nodes.folder_of(self.segmentation)
        for node in self.nodes:
            nodes.remove(node)
        nodes.remove_if_empty(folder)

    @property
    def record(self) -> dict[str, Any]:
        """Its review, doubts, parameters, library and contributions, named as in the JSON report, and ``notes``."""
        result = self._case.result
        quality = result.quality
        return {
            "review": self.review,
            "corrected": result.corrected,
            "doubtful": quality.doubtful,
            "volume_range_ml": (limits := (self.measurements or {}).get("volume_range_ml")) and list(limits),
            "estimated_dice": quality.estimated_dice,
            "flags": [asdict(flag) for flag in quality.flags],
            "cleared_flags": [asdict(flag) for flag in quality.cleared],
            "review_slices": list(quality.review_slices),
            "slice_axis": quality.slice_axis,
            "placed_lines": {name: [list(end) for end in ends] for name, ends in result.lines.items()},
            "parameters": result.parameters.as_dict(),
            "library": result.library,
            "contributions": result.contributions,
            "notes": list(result.scan.notes),
        }

    @property
    def review(self) -> str:
        """Either "automatic", "corrected" or "approved"."""
        case = self._case
        if case.result.approval and not case.is_erased:
            return "approved"
        return "corrected" if case.result.corrected or case.is_erased else "automatic"

    @property
    def measurements(self) -> dict[str, Any] | None:
        """None if the user has erased the whole gland."""
        return self._case.measurements

    @property
    def corrections(self) -> psl.Corrections:
        """The points, curves, end slices and strokes that the outline follows."""
        return self._case.result.corrections

    @property
    def regions(self) -> dict[str, psl.Region]:
        """The lesions and other added structures, empty ones too, by the ID of their segment."""
        return {region.key: region for region in self._case.result.regions}

    @property
    def can_undo(self) -> bool:
        return self._case.result.history.can_undo

    @property
    def can_redo(self) -> bool:
        return self._case.result.history.can_redo

    @property
    def centre_index(self) -> Array:
        """The (i, j, k) index nearest the gland's centre."""
        gland = self._case.result.history.outline.gland
        return np.asarray(np.round(np.argwhere(gland.cropped()).mean(axis=0) + gland.first)[::-1])

    @property
    def revision(self) -> str:
        """Changes with anything in the case."""
        return self._case.revision

    @property
    def segments_revision(self) -> int:
        """Changes with any voxel of any segment."""
        return self._case.mask_changes

    @property
    def motion_warnings(self) -> list[str]:
        """A sentence for each of the study's other planes that could not be aligned to the axial one."""
        return study.alignment_sentences(self.volume, "warning")

    @property
    def alignment_notes(self) -> list[str]:
        """A sentence for each of those planes that was moved to fit it."""
        return study.alignment_sentences(self.volume, "note")

    @property
    def last_result(self) -> psl.Result:
        """As `shown_result`, but with the outline from before the gland was erased, if it was."""
        return self._case.result

    def shown_result(self) -> psl.Result:
        """The library's `Result` as of the last `update`. It reads no node. An erased gland is refused."""
        case = self._case
        if case.is_erased:
            raise psl.InputError(_EMPTY)
        return case.result

    def result(self) -> psl.Result:
        """The library's `Result`, with all that has been done to the nodes so far."""
        self.follow_marks()
        return self._tidy_result()

    def update(self, *, tidy: bool = False) -> None:
        """Take over what has been done to the volume, the segments, the PSA and the ADC map, and redraw.

        ``tidy`` also fits the zones' segments and the margins to the gland, which must not happen while the user
        paints.
        """
        case = self._case
        result = self._with_segments(self._on_present_scan(case.result))
        if not case.is_erased:
            result = self._with_adc(self._with_typed_psa(result))
        is_on_volume = self.segmentation.GetTransformNodeID() == self.volume.GetTransformNodeID()
        if tidy and is_on_volume and not (case.is_erased or case.is_tidy):
            self._commit(result)
        else:
            self._draw(result)

    def change(self, edit: Edit) -> None:
        """Replace the case by what one of the library's functions makes of it. A refusal changes nothing."""
        self._commit(edit(self.result()))

    def undo(self) -> None:
        """Take back the last point, curve, end, line or lesion curve. Brush edits stay."""
        self.change(psl.undo)

    def redo(self) -> None:
        """Apply again what `undo` took back."""
        self.change(psl.redo)

    def approve(self, reader: str | None = None) -> None:
        """Record that a person has checked the case as it is now."""
        typed_psa.ng_per_ml(self.volume)
        self.change(lambda result: psl.approve(result, reader))

    def follow_marks(self) -> bool:
        """Apply whatever was done to the nodes of the points, curves and lines. Returns whether anything was.

        What is refused is put back, and a refused curve of the gland stays in the scene unused.
        """
        redrawn, lines = self.follow_lesion_curves(), self._measured_lines
        if edits := markups.gland_edits(self, self._case.result, lines):
            self._apply(edits)
        else:
            markups.show_lines(self, lines)
        return redrawn or bool(edits)

    def follow_lesion_curves(self) -> bool:
        """The part of `follow_marks` that concerns the lesions."""
        if self._has_left_its_scan() or set(segments.added_ids(self.segmentation)) - self.regions.keys():
            self.update()
        edits = markups.lesion_edits(self, self._case.result)
        self._apply(edits)
        return bool(edits)

    def show_marks(self) -> None:
        """Make the points, curves and lines show what the case holds, whatever was done to their nodes."""
        result = self._case.result
        markups.show_corrections(self, result.corrections, delete=False)
        markups.show_lesion_curves(self, result.regions)
        markups.show_lines(self, self._measured_lines)

    def load_adc(self) -> None:
        """Seek the ADC map, even if there is no lesion to measure yet."""
        self.change(lambda result: self._with_adc(result, is_wanted=True))

    def sector_map(self) -> Node:
        """`sectors`, which is made if need be. From then on it follows the outline."""
        self.update()
        result = self.shown_result()
        if not self.sectors:
            drawing.add_sectors(self)
            drawing.draw_sectors(self, result)
        return self.sectors

    def find_companions(self) -> dict[str, Node]:
        """The study's own "sagittal" and "coronal" T2, which are loaded if need be, and aligned to the volume."""
        return study.link_companions(self.volume, self._case.result.gland)

    @property
    def _case(self) -> OpenCase:
        return storage.open_cases().get(self.segmentation) or self._open()

    @property
    def _measured_lines(self) -> dict[str, Any]:
        return dict((self.measurements or {}).get("lines", {}))

    def _open(self) -> OpenCase:
        """Every node but the segmentation is drawn anew, since its file may have been replaced by another scene's."""
        nodes.read_volume(self.volume)
        result = storage.load(self)
        case = storage.open_cases()[self.segmentation] = OpenCase(result, result, _masks_of(result))
        case.adc_source = adc.source_revision(self.volume) if result.adc else None
        is_in_place = Geometry.of(result.gland).matches(nodes.read_volume(self.volume).geometry)
        if is_in_place:
            markups.show_corrections(self, result.corrections, delete=False)
            markups.show_lesion_curves(self, result.regions)
        self.update()
        return case

    def _tidy_result(self) -> psl.Result:
        self.update(tidy=True)
        return self.shown_result()

    def _apply(self, edits: list[Edit]) -> None:
        refusals = []
        for edit in edits:
            try:
                self._commit(edit(self._tidy_result()))
            except psl.InputError as refusal:
                refusals.append(refusal)
        if refusals:
            self.show_marks()
            raise refusals[0]

    def _has_left_its_scan(self) -> bool:
        parent = attributes.linked(self.segmentation, "transform")
        is_same_scan = study.scan_of(self.volume) is self._case.result.scan
        return not is_same_scan or parent is not self.volume.GetParentTransformNode()

    def _on_present_scan(self, result: psl.Result) -> psl.Result:
        """The case after its volume was hardened, resampled or filtered. On a new grid, it begins a new history."""
        case, scan = self._case, study.scan_of(self.volume)
        is_regridded = not same_grid(scan.image, result.scan.image)
        self.follow_transform(hardened=is_regridded)
        if scan is result.scan:
            return result
        has_other_voxels = scan.digest != result.scan.digest
        if not (is_regridded or has_other_voxels):
            return replace(result, scan=scan)
        quality = without_approval(result.quality)
        if has_other_voxels:
            quality = replace(quality, doubtful=True, flags=tuple(dict.fromkeys([*quality.flags, _OTHER_VOXELS])))
        result = replace(result, scan=scan, quality=replace(quality, volume_range_ml=None), approval=None, prior=None)
        if is_regridded:
            result = self._regridded(result)
        case.written = result
        return result

    def _regridded(self, result: psl.Result) -> psl.Result:
        """The segments and the marks were moved with the volume, and the outline follows them still."""
        image, masks = result.scan.image, segments.read_all(self.segmentation, self.volume)
        if not masks[_GLAND]:
            raise psl.InputError("The volume no longer lies where its outline does; undo that, or segment it again.")
        self.use_grid_of_volume()
        self._case.masks, self._case.is_tidy, self._case.stages = masks, False, None
        gland, zones = segments.combine(masks, {}, image)
        zones = fit_zones(gland, zones)
        corrections, lines, regions = markups.as_displayed(self, result)
        return replace(
            result,
            gland=gland,
            zones=zones,
            lines=lines,
            regions=tuple(replace(one, mask=masks.get(one.key, segments.NOTHING).image(image)) for one in regions),
            history=History.starting(Start(Voxels.of(gland, zones), result.corrected), corrections),
        )

    def _with_segments(self, result: psl.Result) -> psl.Result:
        case, masks = self._case, segments.read_all(self.segmentation, self.volume)
        regions = tuple(self._region(name, masks[name], result) for name in segments.added_ids(self.segmentation))
        if list(map(id, regions)) != list(map(id, result.regions)):
            result = reconcile(replace(result, regions=regions))
        case.is_erased = not masks[_GLAND]
        if not case.is_erased and any(masks[name] != case.masks.get(name) for name in segments.OWN_IDS):
            painted = segments.combine(masks, segments.own_masks(case.written.history.outline), result.scan.image)
            result = psl.with_outline(case.before_strokes(result), *painted)
            case.is_tidy = False
        self._note_masks(masks)
        return result

    def _region(self, name: str, mask: Mask, result: psl.Result) -> psl.Region:
        """An added segment. It is the result's own region if nothing of it has changed."""
        segment = self.segmentation.GetSegmentation().GetSegment(name)
        known = next((region for region in result.regions if region.key == name), None)
        structure, category = segments.structure_of(segment, known and known.structure), segments.category(segment)
        if not known:
            return psl.Region(structure, mask.image(result.scan.image), category, identifier=name)
        if mask != self._case.masks.get(name):
            known = replace(known, mask=mask.image(result.scan.image))
        is_same = (structure, category) == (known.structure, known.category)
        return known if is_same else replace(known, structure=structure, category=category)

    def _with_typed_psa(self, result: psl.Result) -> psl.Result:
        """Text that is no PSA changes nothing, and `approve` refuses it."""
        with suppress(psl.InputError):
            if (psa := typed_psa.ng_per_ml(self.volume)) != (result.psa and result.psa.ng_per_ml):
                return psl.with_psa(result, psa)
        return result

    def _with_adc(self, result: psl.Result, *, is_wanted: bool = False) -> psl.Result:
        case, source = self._case, adc.source_revision(self.volume)
        is_needed = is_wanted or any(case.masks.get(one.key) for one in result.regions if one.structure.is_lesion)
        if result.adc is None:
            is_stale = is_needed
        else:
            is_sought_again = is_wanted and result.adc.image is None
            is_stale = source != case.adc_source or is_sought_again
        if is_stale:
            result, case.adc_source = psl.with_adc(result, adc.read_source(self.volume)), source
        elif case.adc_place and (place := adc.place_revision(self)) and place != case.adc_place:
            result, case.adc_place = adc.with_map_as_displayed(self, result), place
        return result

    def _commit(self, result: psl.Result) -> None:
        """Make a result the case, and write it to the segments, the points and the curves."""
        case, result = self._case, _with_segment_ids(result)
        is_new = not case.masks
        if result.adc and not case.result.adc:
            case.adc_source = adc.source_revision(self.volume)
        if result.history.outline.gland != case.written.history.outline.gland:
            result = margins.following(result, case.written.gland)
        self._write_segments(result)
        earlier, case.written, case.is_tidy = case.result, result, True
        if is_new or result.corrections is not earlier.corrections:
            markups.show_corrections(self, result.corrections)
        curves = {} if is_new else {region.key: region.curves for region in earlier.regions}
        markups.show_lesion_curves(self, [one for one in result.regions if one.curves != curves.get(one.key)])
        self._draw(self._with_adc(result))

    def _write_segments(self, result: psl.Result) -> None:
        case, segmentation = self._case, self.segmentation
        known = {region.key: region.mask for region in case.result.regions if region.key in case.masks}
        masks = segments.own_masks(result.history.outline)
        for region in result.regions:
            is_same = known.get(region.key) is region.mask
            masks[region.key] = case.masks[region.key] if is_same else Mask.of_image(region.mask)
        segments.bring_onto(segmentation, self.volume)
        for name in known.keys() - masks.keys():
            segmentation.RemoveSegment(name)
            for curve in self.curves_of(name):
                nodes.remove(curve)
        structures = {segments.segment_id(own): own for own in (GLAND, *ZONES) if masks[segments.segment_id(own)]}
        for name, structure in (structures | {region.key: region.structure for region in result.regions}).items():
            segments.add(segmentation, name, structure)
        for name, mask in masks.items():
            if mask != case.masks.get(name, segments.NOTHING):
                segments.write(segmentation, self.volume, name, mask)
        for region in result.regions:
            segments.set_category(segmentation.GetSegmentation().GetSegment(region.key), region.category)
        self._note_masks(masks)

    def _note_masks(self, masks: dict[str, Mask]) -> None:
        case = self._case
        case.mask_changes += masks != case.masks
        case.masks = masks

    def _draw(self, result: psl.Result) -> None:
        """Make a result the case, and redraw the nodes that are not read back."""
        case, drawn = self._case, self._case.drawn
        case.result, shown = result, None if case.is_erased else result
        if not (drawn and drawn.adc is result.adc and adc.place_revision(self)):
            adc.draw(self, result.adc)
            case.adc_place = adc.place_revision(self)
        if shown is drawn and case.is_drawn:
            return
        case.measurements = psl.measure(shown).as_dict() if shown else None
        case.revision = uuid.uuid4().hex
        # The segments, which are saved beside it, hold any strokes since they were last written.
        storage.store(self.segmentation, case.before_strokes(result))
        case.drawn, case.is_drawn = shown, True
        markups.show_lines(self, self._measured_lines)
        drawing.draw(self, shown, drawn)


def _masks_of(result: psl.Result) -> dict[str, Mask]:
    return segments.own_masks(result.history.outline) | {one.key: Mask.of_image(one.mask) for one in result.regions}


def _with_segment_ids(result: psl.Result) -> psl.Result:
    """A result whose regions' identifiers serve as the IDs of their segments. The history knows them by these."""
    taken, regions = set(segments.OWN_IDS), []
    for region in result.regions:
        is_fit = region.key not in taken and re.fullmatch(r"[\w .-]+", region.key, re.ASCII)
        name = region.key if is_fit else new_segment_id()
        taken.add(name)
        regions.append(region if region.identifier == name else replace(region, identifier=name))
    is_same = list(map(id, regions)) == list(map(id, result.regions))
    return result if is_same else replace(result, regions=tuple(regions))


def new_segment_id() -> str:
    """Never that of a deleted segment, whose shapes the history may still hold."""
    return f"Segment_{uuid.uuid4().hex[:8]}"
