"""What a node knows of one study. It is stored beside the study's images, so that a restart goes on from there."""

import json
from dataclasses import asdict, dataclass, field
from datetime import datetime

FORMAT_VERSION = 1


@dataclass
class Delivery:
    """One result of a study, on its way to the destinations."""

    #: The same for as long as the case's figures and approval are, however often its files are written.
    result: str
    #: "automatic" or "approved".
    review: str
    #: Whether a destination has yet to get it. A destination that is added afterwards gets no old results.
    is_due: bool
    #: Whether the case has changed since, though perhaps to nothing that is sent, such as an unapproved correction.
    is_superseded: bool = False
    #: By instance UID, the identifying attributes of each object that may have reached a destination.
    objects: dict[str, dict[str, str]] = field(default_factory=dict)
    #: By destination, the instance UIDs that it has confirmed.
    confirmed: dict[str, list[str]] = field(default_factory=dict)
    #: By destination, when it had them all.
    sent_at: dict[str, str] = field(default_factory=dict)
    #: By destination, why it lacks some, as a clause.
    problems: dict[str, str] = field(default_factory=dict)


@dataclass
class Study:
    """The images that share a patient ID and a study UID."""

    #: Of its folder and its case: the time of its arrival, and the start of `key`.
    name: str
    #: A hash of the patient's ID and the study's UID.
    key: str
    accession: str
    #: The AE title that sent its first image.
    sender: str
    arrived_at: str
    #: Whether it has images that its case has yet to be made from.
    is_waiting: bool = True
    images: int = 0
    #: How many of them its case was made from. The rest came after a reader had begun on it.
    images_used: int = 0
    #: By file name, the series UID of each image that could not be stored and has not come again.
    refused: dict[str, str] = field(default_factory=dict)
    #: Why its automatic result is not sent, or why it has none.
    held: str = ""
    #: Whether that is a crash or a timeout, and not the study's content. A restart tries it again.
    has_failed: bool = False
    #: Its case's folder below the output, once it has a result.
    case_folder: str = ""
    #: Oldest first.
    deliveries: list[Delivery] = field(default_factory=list)

    @property
    def due(self) -> Delivery | None:
        """The result to send now. An automatic one waits for the outcome of late images."""
        last = self.deliveries[-1] if self.deliveries else None
        if last is None or not last.is_due or last.is_superseded:
            return None
        return None if last.review == "automatic" and (self.is_waiting or self.held) else last

    def to_json(self) -> bytes:
        return json.dumps({"version": FORMAT_VERSION, "study": asdict(self)}).encode()

    @classmethod
    def from_json(cls, text: bytes) -> "Study":
        """Raises ValueError, KeyError or TypeError if the text is damaged or of a later release."""
        stored = json.loads(text)
        if stored["version"] != FORMAT_VERSION:
            raise ValueError("it is of a later release")
        return cls(**stored["study"] | {"deliveries": [Delivery(**one) for one in stored["study"]["deliveries"]]})


def now() -> str:
    """The local time, as the log and the index page show it."""
    return f"{datetime.now():%Y-%m-%d %H:%M:%S}"
