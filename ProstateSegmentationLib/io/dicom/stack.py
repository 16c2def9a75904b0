"""Putting the slices of a series in order, and refusing those that make no regular volume."""

import numpy as np

from ..._shared.arrays import Array
from ...errors import InputError
from ..stored import Stored, check_geometry, check_size, damaged, squared, unit_normal
from .choice import contrast_flags, other_contrast, plane
from .pixels import Pixels
from .series import Series, Slice

_SAME_PLACE_MM = 0.01
#: How far a slice may lie from its place on an even grid, as a share of the distance between slices.
_MAX_UNEVENNESS = 0.1


def read_series(series: Series, frame: int | None, name: str) -> Stored:
    """One volume of a series, with its slices along the normal, as ITK and Slicer order them."""
    title, pixels = f"Series {series} of {name}", Pixels()
    notes = _check_broken_files(series)
    slices = _main_stack(series.slices, title)
    first = slices[0]
    size = [int(first.number("Columns")), int(first.number("Rows"))]
    check_size([*size, len(slices)], title)
    in_plane = np.reshape(first.tags["ImageOrientationPatient"], (2, 3)).T
    in_plane = in_plane / np.maximum(np.linalg.norm(in_plane, axis=0), 1e-30) * first.tags["PixelSpacing"][::-1]
    normal = unit_normal(in_plane)
    check_geometry(np.column_stack([in_plane, normal]), np.zeros(3), title)

    slices = _one_volume(_volumes(slices, normal, pixels), frame, title)
    positions = np.array([piece.tags["ImagePositionPatient"] for piece in slices])
    if len(slices) > 1:
        step = _even_step(positions, normal, slices, title)
    else:
        step = normal * (first.number("SliceThickness") or 1)
    check_geometry(np.column_stack([in_plane, step]), positions[0], title)
    if np.linalg.norm(np.cross(step, normal)) * (len(slices) - 1) > 1:
        raise InputError(f"{title} has slices that are sheared against each other; resample it to a rectangular grid.")
    steps = squared(np.column_stack([in_plane, normal * (step @ normal)]))
    voxels = np.stack([pixels.of(piece) for piece in slices])
    note = f"Read DICOM series {series} ({plane(first)}, {len(slices)} slices, UID {series.uid})."
    return Stored(
        voxels[None],
        steps,
        positions[0],
        np.abs([*first.tags["PixelSpacing"][::-1], step @ normal]),
        dicom_files=tuple(dict.fromkeys(piece.header.path for piece in slices)),
        notes=(note, *notes),
        flags=contrast_flags(slices[len(slices) // 2]),
    )


def _check_broken_files(series: Series) -> list[str]:
    """Refuse a damaged slice that has no whole copy. A file that may never have been a slice gets a note."""
    present = {piece.header.instance for piece in series.slices} - {""}
    lost = [header for header in series.broken if header.instance not in present]
    for header in lost:
        if header.storage_class or not series.slices:
            raise damaged(str(header.path))
    return [f"{header.path.name} is not readable DICOM and was left out." for header in lost[:3]]


def _main_stack(slices: list[Slice], title: str) -> list[Slice]:
    """The slices that share a size and an orientation. Some scanners add a picture of the planning to a series."""
    stacks: list[list[Slice]] = []
    for piece in filter(lambda piece: piece.is_placed, slices):
        stack = next((stack for stack in stacks if _parallel(stack[0], piece)), None)
        if stack is None:
            stacks.append(stack := [])
        stack.append(piece)
        if len(stacks) > 4:
            break
    if not stacks:
        raise InputError(f"{title} does not say where its slices lie; export the original series again.")
    main = max(stacks, key=len)
    if "MOSAIC" in main[0].text("ImageType") or (
        main[0].number("NumberOfFrames") > 1 and "PerFrameFunctionalGroupsSequence" not in main[0].tags
    ):
        raise InputError(f"{title} packs its slices without a position for each; convert it to NIfTI or NRRD first.")
    kept = {id(piece) for piece in main}
    extras = [piece for piece in slices if id(piece) not in kept]
    if any(plane(piece) == plane(main[0]) for piece in extras) or len({p.header.instance for p in extras}) > 2:
        raise InputError(
            f"{title} mixes slices of different orientations or sizes; put the files of one stack in their own folder."
        )
    return main


def _parallel(a: Slice, b: Slice) -> bool:
    return all(a.number(keyword) == b.number(keyword) for keyword in ("Rows", "Columns")) and all(
        abs(ours - theirs) < 1e-3
        for keyword in ("ImageOrientationPatient", "PixelSpacing")
        for ours, theirs in zip(a.tags[keyword], b.tags[keyword], strict=True)
    )


def _contrast(piece: Slice) -> str:
    """Words that differ between the volumes of a mixed series."""
    words = [other_contrast(piece) or "T2"]
    if piece.echo_ms:
        words.append(f"echo time {piece.echo_ms:.0f} ms")
    if b_value := piece.number("DiffusionBValue"):
        words.append(f"b={b_value:.0f}")
    return " ".join([", ".join(words), *piece.text("FrameType", "ImageType").split("\\")[2:3]])


def _volumes(slices: list[Slice], normal: Array, pixels: Pixels) -> list[list[Slice]]:
    """Slices by contrast, and then by repeat at one place. Copies of a slice are dropped."""

    def height(piece: Slice) -> float:
        return float(normal @ piece.tags["ImagePositionPatient"])

    places: dict[str, list[list[Slice]]] = {}
    for piece in sorted(slices, key=height):
        stack = places.setdefault(_contrast(piece), [])
        if not stack or height(piece) - height(stack[-1][0]) > _SAME_PLACE_MM:
            stack.append([piece])
        elif not any(np.array_equal(pixels.of(piece), pixels.of(other)) for other in stack[-1]):
            stack[-1].append(piece)
    volumes = []
    for _, stack in sorted(places.items(), key=lambda item: (item[1][0][0].echo_ms, item[0])):
        repeats = [sorted(place, key=lambda piece: (piece.number("InstanceNumber"), piece.index)) for place in stack]
        volumes += [[place[n] for place in repeats if n < len(place)] for n in range(max(map(len, repeats)))]
    return volumes


def _one_volume(volumes: list[list[Slice]], frame: int | None, title: str) -> list[Slice]:
    if frame is None and len(volumes) == 1:
        return volumes[0]
    listed = [f"{index}: {len(volume)} slices of {_contrast(volume[0])}" for index, volume in enumerate(volumes[:8])]
    mix = "; ".join(listed + ["..."] * (len(volumes) > 8))
    starts = np.array([volume[0].tags["ImagePositionPatient"] for volume in volumes])
    if len(set(map(len, volumes))) > 1 or np.ptp(starts, axis=0).max() > 0.5:
        raise InputError(f"{title} is an uneven mix of contrasts or repeats ({mix}); export the T2 series on its own.")
    if frame is None:
        raise InputError(f"{title} mixes {len(volumes)} contrasts or repeats ({mix}); choose the T2 with --frame.")
    if not 0 <= frame < len(volumes):
        raise InputError(f"{title} has no frame {frame}; give --frame a number from 0 to {len(volumes) - 1}.")
    return volumes[frame]


def _even_step(positions: Array, normal: Array, slices: list[Slice], title: str) -> Array:
    """The step from each slice to the next."""
    gaps = np.diff(positions @ normal)
    usual = float(np.percentile(gaps, 25, method="lower"))
    # With every second slice gone, only the stated spacing and the numbering show the loss.
    stated = abs(slices[0].number("SpacingBetweenSlices"))
    skips = np.abs(np.diff([piece.number("InstanceNumber") for piece in slices]))
    if stated and skips.min() > 1 and usual > 1.5 * stated:
        usual = stated
    widest = int(gaps.argmax())
    if gaps[widest] > 1.5 * usual:
        raise InputError(
            f"{title} is missing slices: there is a gap of {gaps[widest]:.1f} mm, not {usual:.1f} mm, between "
            f"{slices[widest].header.path.name} and {slices[widest + 1].header.path.name}; copy the whole series again."
        )
    step = (positions[-1] - positions[0]) / (len(slices) - 1)
    astray = np.linalg.norm(positions - positions[0] - np.outer(np.arange(len(slices)), step), axis=1).max()
    if astray > _MAX_UNEVENNESS * gaps.mean():
        raise InputError(
            f"{title} has unevenly spaced slices (up to {astray:.1f} mm out of place); resample it to a regular grid."
        )
    return np.asarray(step)
