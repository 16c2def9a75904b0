"""What the structures are called and how they are coloured, in every output and in Slicer."""

from typing import NamedTuple

PRODUCT = "ProstateSegmentation"
RESEARCH_NOTICE = "Research software, not a medical device. Check the outline on the scan before using any figure."
ZONE_NOTICE = "The transition zone here includes the central zone and the anterior fibromuscular stroma."

#: The name of the Slicer terminology that holds these structures.
CONTEXT = "Prostate Segmentation"
SCHEME = "SCT"
CATEGORY_CODE, CATEGORY_MEANING = "123037004", "Anatomical Structure"


class Structure(NamedTuple):
    """A structure with its SNOMED CT concept. ``label`` is its value in the gland or the zones image."""

    name: str
    label: int
    code: str
    meaning: str
    rgb: tuple[int, int, int]
    description: str

    @property
    def slicer_entry(self) -> str:
        """The value of a Slicer segment's TerminologyEntry tag."""
        category, kind = f"{SCHEME}^{CATEGORY_CODE}^{CATEGORY_MEANING}", f"{SCHEME}^{self.code}^{self.meaning}"
        return f"{CONTEXT}~{category}~{kind}~^^~Anatomic codes - DICOM master list~^^~^^"


GLAND = Structure("Prostate", 1, "41216001", "Prostate", (230, 158, 140), "Whole gland")
PERIPHERAL = Structure(
    "Peripheral zone", 1, "279706003", "Peripheral zone of the prostate", (86, 180, 233), "Peripheral zone"
)
TRANSITION = Structure(
    "Transition zone",
    2,
    "399384005",
    "Transition zone of the prostate",
    (240, 228, 66),
    "Transition zone, with the central zone and anterior stroma",
)
ZONES = (PERIPHERAL, TRANSITION)
