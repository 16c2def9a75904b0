"""What a case holds of the same patient's earlier scan."""

from dataclasses import dataclass, field

import SimpleITK as sitk

from ..corrections.history import Point
from ..imaging.compressed import CompressedImage


@dataclass(frozen=True)
class PriorLesion:
    """A lesion of the earlier visit. It is a guide, and no finding of today's."""

    name: str
    #: Its figures as they were then.
    category: int | None
    diameter_mm: float
    volume_ml: float | None
    adc_mean: float | None
    zone: str | None
    #: Where it lies on today's scan.
    centre_lps: Point
    #: Its mask, carried over to the grid of today's scan.
    guide: CompressedImage = field(repr=False)
    #: Its mask as it was drawn, on the grid of `Prior.image`, and the ends of its diameter there.
    outline: sitk.Image = field(repr=False)
    ends: tuple[Point, Point] = field(repr=False)
    tracking_uid: str = field(repr=False)
    #: The key of the region that the reader has paired it with, or "" for none. None leaves it to their places.
    paired_with: str | None = None


@dataclass(frozen=True)
class Prior:
    """The figures of an earlier visit, and where its anatomy lies today."""

    volume_ml: float
    #: None unless both scans have a date.
    interval_days: int | None = None
    psa_density: float | None = None
    is_approved: bool = False
    #: Whether that scan ended inside the gland, or had a wrong voxel size, so that no change in volume can be given.
    is_cut_off: bool = False
    lesions: tuple[PriorLesion, ...] = ()
    #: The reader's PRECISE score, 1 to 5.
    precise: int | None = None
    #: The share of the gland's surface at which today's automatic outline is the earlier one, carried over.
    carried_share: float = 0.0
    #: The earlier outline's volume once registered to today's scan, and the share of its surface that matched.
    registered_ml: float | None = None
    matched_share: float = 0.0
    #: The share of the earlier gland's place in which today's scan shows something else, such as a surgical cavity.
    changed_share: float = 0.0
    #: Its `Scan.digest` and its `figures_digest`, which tell whether that case has been corrected since.
    scan_digest: str = field(default="", repr=False)
    figures_digest: str = field(default="", repr=False)
    #: The earlier T2 around the gland, in 8 bits, and its outline. Both are turned and moved to today's place.
    image: sitk.Image | None = field(default=None, repr=False)
    gland: sitk.Image | None = field(default=None, repr=False)
    #: That rigid motion, from the earlier scan's LPS mm to today's: a 4 x 4 matrix, row by row.
    to_today: tuple[float, ...] = field(default=(), repr=False)
