"""What the index page says of the node and of each study."""

from collections import Counter
from collections.abc import Sequence

from ..cohort.intake import Intake
from .courier import Courier
from .inbox import Inbox
from .settings import Settings
from .study import Delivery, Study, now


class StatusPage:
    """Keeps the node's sentences on the batch folder's index page up to date."""

    def __init__(
        self, inbox: Inbox, intake: Intake, couriers: Sequence[Courier], settings: Settings, address: str
    ) -> None:
        self._inbox, self._intake, self._couriers, self._settings = inbox, intake, couriers, settings
        #: The page's first sentence.
        self.state = f"Listening as {settings.ae_title} on {address} since {now()}."
        self._header: list[str] = []
        self._unpublished = {study.name: study for study in inbox.studies()}

    def step(self) -> None:
        """Write the page if anything on it has changed."""
        self._drop_deleted()
        self._unpublished |= {study.name: study for study in self._inbox.pop_changed()}
        with self._inbox.lock:
            header = [self.state, self._totals(), *self._warnings()]
            cases = {name: study_lines(study, self._settings) for name, study in self._unpublished.items()}
        if cases or header != self._header:
            self._intake.annotate(header, cases)
            self._header, self._unpublished = header, {}

    def _drop_deleted(self) -> None:
        output = self._intake.batch.output
        gone = [
            study for study in self._inbox.deleted if not (study.case_folder and (output / study.case_folder).exists())
        ]
        if gone:
            self._intake.drop_deleted()
        for study in gone:
            self._inbox.deleted.remove(study)

    def _totals(self) -> str:
        studies = self._inbox.studies()
        counts = Counter(map(_group, studies))
        groups = ("Waiting", "Held", "Failed", *(("Still to send", "Sent") if self._couriers else ()))
        return " ".join([f"Studies arrived: {len(studies)}.", *(f"{group}: {counts[group]}." for group in groups)])

    def _warnings(self) -> list[str]:
        warnings = [f"{courier.name} {courier.outage}." for courier in self._couriers if courier.outage]
        if not self._inbox.has_room():
            warnings.append("The disk is nearly full, so images are refused.")
        return warnings


def _is_approved(study: Study) -> bool:
    return any(delivery.review == "approved" and not delivery.is_superseded for delivery in study.deliveries)


def _group(study: Study) -> str:
    if study.is_waiting:
        return "Waiting"
    if study.held and not _is_approved(study):
        return "Failed" if study.has_failed else "Held"
    if study.due:
        return "Still to send"
    return "Sent" if any(delivery.sent_at for delivery in study.deliveries) else ""


def study_lines(study: Study, settings: Settings) -> list[str]:
    """The sentences on a study's card. Only the accession number tells whose it is."""
    lines = [f"Accession number {study.accession}."] if study.accession else []
    lines.append(f"Arrived {study.arrived_at} from {study.sender}.")
    if study.is_waiting:
        lines.append(f"Waiting until no image has come for {settings.quiet_s:g} s, and for its turn.")
    elif late := study.images - study.images_used:
        lines.append(f"Images that came after a reader had begun, and are not used: {late}.")
    if study.refused:
        lines.append(f"Images refused, and not sent again: {len(study.refused)}.")
    if (group := _group(study)) in ("Held", "Failed"):
        # A case without a result has its reason on the card already.
        lines.append(f"Held, and not sent: {study.held}" if study.case_folder else f"{group}, and not sent.")
    for delivery in study.deliveries:
        lines += _delivery_lines(delivery, study, settings)
    return lines


def _delivery_lines(delivery: Delivery, study: Study, settings: Settings) -> list[str]:
    subject = f"{delivery.review.capitalize()} result"
    lines = [f"{subject} sent to {name}, {time}." for name, time in delivery.sent_at.items()]
    lacking = [name for name in map(str, settings.destinations) if delivery.is_due and name not in delivery.sent_at]
    for name in lacking:
        if delivery.is_superseded:
            lines.append(f"{subject} superseded before {name} had it.")
        elif name in delivery.problems:
            lines.append(f"{subject} still to send: {name} {delivery.problems[name]}.")
        elif study.due:
            lines.append(f"{subject} still to send to {name}.")
    return lines
