"""Keeping a result's case and its nodes in step.

What the user does to the nodes becomes an edit of the case, by the library's functions. What the case becomes is
written back to the nodes.
"""

import re
import uuid
from contextlib import suppress
from dataclasses import replace
from typing import Any

import ProstateSegmentationLib as psl
from ProstateSegmentationLib._shared.threads import side_by_side
from ProstateSegmentationLib.corrections.history import History
from ProstateSegmentationLib.corrections.outline import Outline as Voxels
from ProstateSegmentationLib.corrections.outline import Start
from ProstateSegmentationLib.errors import Flag
from ProstateSegmentationLib.imaging.geometry import Geometry, same_grid
from ProstateSegmentationLib.imaging.masks import fit_zones
from ProstateSegmentationLib.quality.assessment import without_approval
from ProstateSegmentationLib.result.editing import reconcile
from ProstateSegmentationLib.result.margins import regrown
from ProstateSegmentationLib.structures import GLAND, ZONES

from . import adc, attributes, drawing, markups, nodes, segments, storage, study, typed_psa
from .result_nodes import ResultNodes
from .segments import Mask
from .storage import OpenCase

_GLAND = segments.segment_id(GLAND)
_OTHER_VOXELS = Flag(
    "uncertain", "The volume's voxels have changed since this outline was made; check that it is the same scan."
)


class SyncedNodes(ResultNodes):
    """The nodes of a result, with its case."""

    def update(self, *, tidy: bool = False) -> None:
        """Take over what has been done to the volume, the segments, the PSA and the ADC map, and redraw.

        ``tidy`` also fits the zones' segments and the margins to the gland, which must not happen while the user
        paints.
        """
        case = self._case
        self.return_to_folder()
        result = self._with_segments(self._on_present_scan(case.result))
        if not case.is_erased:
            result = self._with_adc(self._with_typed_psa(result))
        is_on_volume = self.segmentation.GetTransformNodeID() == self.volume.GetTransformNodeID()
        if tidy and is_on_volume and not (case.is_erased or case.is_tidy):
            self._commit(result)
        else:
            self._draw(result)

    @property
    def refusal(self) -> str:
        """Why the case cannot be opened, as one of a later release cannot; or ""."""
        try:
            if self.segmentation not in storage.open_cases():
                self._open()
        except psl.InputError as refusal:
            return str(refusal)
        return ""

    @property
    def _case(self) -> OpenCase:
        return storage.open_cases().get(self.segmentation) or self._open()

    @property
    def _measured_lines(self) -> dict[str, Any]:
        return dict((self._case.measurements or {}).get("lines", {}))

    def _begin(self, result: psl.Result) -> None:
        """Give empty nodes their case."""
        result = _with_segment_ids(reconcile(result))
        case = storage.open_cases()[self.segmentation] = OpenCase(result, result)
        case.adc_source = adc.source_revision(self.volume) if result.adc else None
        self._commit(result)
        self.update()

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
        # The next update meets the same refusal, and its caller shows it.
        with suppress(psl.InputError):
            self.update()
        return case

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
            # Margins wait for `_commit`, since no segment may be written while the user paints.
            alone = replace(case.before_strokes(result), regions=())
            result = replace(psl.with_outline(alone, *painted), regions=result.regions)
            case.is_tidy = False
        self._note_masks(masks)
        return result

    def _region(self, name: str, mask: Mask, result: psl.Result) -> psl.Region:
        """An added segment. It is the result's own region if nothing of it has changed."""
        segment = self.segmentation.GetSegmentation().GetSegment(name)
        known = next((region for region in result.regions if region.key == name), None)
        structure = segments.structure_of(segment, known.structure if known else None)
        category = segments.category(segment)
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
        regions = result.regions
        if is_stale:
            result, case.adc_source = psl.with_adc(result, adc.read_source(self.volume)), source
        elif case.adc_place and (place := adc.place_revision(self)) and place != case.adc_place:
            result, case.adc_place = adc.with_map_as_displayed(self, result), place
        self._write_moved([new for new, old in zip(result.regions, regions, strict=True) if new.mask is not old.mask])
        return result

    def _write_moved(self, regions: list[psl.Region]) -> None:
        """Take the segments and the curves of lesions to where their map has moved them."""
        for region in regions:
            mask = Mask.of_image(region.mask)
            segments.bring_onto(self.segmentation, self.volume)
            segments.write(self.segmentation, self.volume, region.key, mask)
            self._note_masks(self._case.masks | {region.key: mask})
        markups.show_lesion_curves(self, regions)

    def _commit(self, result: psl.Result) -> None:
        """Make a result the case, and write it to the segments, the points and the curves."""
        case, result = self._case, _with_segment_ids(result)
        is_new = not case.masks
        if result.adc and not case.result.adc:
            case.adc_source = adc.source_revision(self.volume)
        if not case.is_tidy:
            regions = regrown(result.regions, case.written.history.outline, result.history.outline)
            result = replace(result, regions=regions)
        self._write_segments(result)
        earlier, case.written, case.is_tidy = case.result, result, True
        # Strokes alone leave the nodes as they are, since those may hold a click that is still to be applied.
        if is_new or not markups.have_same_marks(result.corrections, earlier.corrections):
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

        def measured_and_stored() -> tuple[dict[str, Any] | None, dict[str, Any]]:
            # The segments, which are saved beside the stored case, hold any strokes since they were last written.
            return psl.measure(shown).as_dict() if shown else None, psl.to_stored(case.before_strokes(result))

        surface, found = side_by_side(lambda: drawing.new_surface(shown, drawn), measured_and_stored)
        case.measurements, stored = found
        case.drawn, case.is_drawn, case.revision = shown, True, uuid.uuid4().hex
        storage.store(self.segmentation, stored)
        markups.show_lines(self, self._measured_lines)
        drawing.draw(self, shown, drawn, surface)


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
