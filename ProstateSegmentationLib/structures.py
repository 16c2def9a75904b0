"""The one table of structures: their names, codes and colours in every input, every output and Slicer."""

import re
from typing import NamedTuple

PRODUCT = "ProstateSegmentation"
RESEARCH_NOTICE = "Research software, not a medical device. Check the outline on the scan before using any figure."
ZONE_NOTICE = "The transition zone here includes the central zone and the anterior fibromuscular stroma."

#: The name of the Slicer terminology that holds these structures. It sorts after the two that Slicer has.
CONTEXT = "Segmentation category and type - Prostate"
SCHEME = "SCT"
#: The tag of a Slicer segment that holds a lesion's category.
CATEGORY_TAG = "PI-RADS"
#: The tag of a Slicer segment that was exported as a further structure, and so is no gland or zone by any name.
FURTHER_TAG = f"{PRODUCT}.Further"
#: The tag of a Slicer segment that holds the reader's comment, quoted as in a URL.
COMMENT_TAG = f"{PRODUCT}.Comment"
#: By the upright array axis that each plane cuts.
PLANES = ("axial", "coronal", "sagittal")


class Concept(NamedTuple):
    """A SNOMED CT concept."""

    code: str
    meaning: str


ANATOMY = Concept("123037004", "Anatomical Structure")
ABNORMALITY = Concept("49755003", "Morphologically Abnormal Structure")
TISSUE = Concept("85756007", "Tissue")


class Structure(NamedTuple):
    """A structure with its SNOMED CT concept."""

    name: str
    code: str
    meaning: str
    rgb: tuple[int, int, int]
    description: str = ""
    #: Its value in the gland or the zones image.
    label: int = 1
    #: Begins the names of its figures, as in ``peripheral_ml``.
    key: str = ""
    #: Its name in ``--labels``.
    short: str = ""
    #: DICOM's segmented property category.
    kind: Concept = ANATOMY

    @property
    def is_lesion(self) -> bool:
        return self.kind == ABNORMALITY

    @property
    def is_anatomy(self) -> bool:
        return self.kind == ANATOMY

    @property
    def slicer_entry(self) -> str:
        """The value of a Slicer segment's TerminologyEntry tag."""
        kind, concept = f"{SCHEME}^{self.kind.code}^{self.kind.meaning}", f"{SCHEME}^{self.code}^{self.meaning}"
        return f"{CONTEXT}~{kind}~{concept}~^^~Anatomic codes - DICOM master list~^^~^^"


# fmt: off
GLAND = Structure("Prostate", "41216001", "Prostate", (230, 158, 140), "Whole gland", 1, "gland", "gland")
PERIPHERAL = Structure("Peripheral zone", "279706003", "Peripheral zone of the prostate", (86, 180, 233),
                       "Peripheral zone", 1, "peripheral", "pz")
TRANSITION = Structure("Transition zone", "399384005", "Transition zone of the prostate", (240, 228, 66),
                       "Transition zone, with the central zone and anterior stroma", 2, "transition", "tz")
# fmt: on
ZONES = (PERIPHERAL, TRANSITION)
LESION = Structure("Lesion", "52988006", "Lesion", (255, 64, 160), kind=ABNORMALITY)
#: For a structure that has no standard code, such as a margin.
OTHER = Structure("Tissue", *TISSUE, (128, 174, 128), kind=TISSUE)
#: What users add, by the words that name it.
FURTHER = {
    r"(index )?(lesion|tumou?r|target|gtv|dil)": LESION,
    r"seminal vesicles?|sv": Structure("Seminal vesicle", "64739004", "Seminal vesicle", (245, 172, 147)),
    r"urethra": Structure("Urethra", "13648007", "Urethra", (124, 186, 223)),
    r"(urinary )?bladder": Structure("Bladder", "89837001", "Bladder", (222, 154, 132)),
    r"rectum": Structure("Rectum", "34402009", "Rectum", (204, 168, 143)),
}


def structure_named(name: str, rgb: tuple[int, int, int] | None = None) -> Structure:
    """The structure that a user's ``name`` stands for, under that name and, if given, in the user's colour.

    Numbers and sides are passed over, so "Lesion 2" is a lesion; "Lesion 2 margin" has no standard code.
    """
    words = [word for word in re.findall(r"[^\W\d_]+", name.lower()) if word not in ("left", "right", "l", "r")]
    known = next((one for pattern, one in FURTHER.items() if re.fullmatch(pattern, " ".join(words))), OTHER)
    return known._replace(name=name, rgb=rgb or known.rgb)
