"""Getting each due result to one destination, however long that is down."""

from collections.abc import Callable, Sequence
from pathlib import Path

from pydicom import Dataset, dcmread

from .._shared.files import scratch_folder
from ..cohort.review import Batch
from ..export.dicom.items import item
from ..export.dicom.superseding import name_superseded
from ..export.formats import DICOM_FORMATS, FORMATS
from .inbox import Inbox
from .loops import Log, Retries, described
from .results import result_key
from .sender import RefusedError, SendError, UnreachableError, UnsupportedError, associated
from .settings import Destination, Settings
from .study import Delivery, Study, now

#: What `name_superseded` needs of an earlier object.
_IDENTITY = ("StudyInstanceUID", "SeriesInstanceUID", "SOPClassUID", "SOPInstanceUID")
#: A destination that takes no objects of some kind will hardly do so a minute later.
_UNSUPPORTED_PAUSE_S = 3600.0


class Courier:
    """Objects are read from the case's folder at the moment of sending, so a superseded result cannot be sent."""

    def __init__(
        self,
        destination: Destination,
        inbox: Inbox,
        batch: Batch,
        formats: set[str],
        settings: Settings,
        log: Log,
    ) -> None:
        self.name = str(destination)
        #: Why there was no association at the last attempt, as a clause. Empty if there was one.
        self.outage = ""
        self._destination, self._inbox, self._batch, self._settings, self._log = (
            destination,
            inbox,
            batch,
            settings,
            log,
        )
        self._files = [file.name for key in DICOM_FORMATS if key in formats for file in FORMATS[key].files]
        self._retries = Retries()

    def step(self) -> None:
        """Send what is due, oldest first. A study that fails holds up no other."""
        due = [(study, delivery) for study in self._inbox.studies() if (delivery := study.due)]
        if not due:
            self.outage = ""
        for study, delivery in due:
            if not self._retries.is_ready(self.name):
                return
            if self._retries.is_ready(f"{study.name} {delivery.result}"):
                self._attempt(study, delivery)

    def _attempt(self, study: Study, delivery: Delivery) -> None:
        key = f"{study.name} {delivery.result}"
        try:
            if self.name in delivery.sent_at or self._send(study, delivery):
                self._close_if_complete(study, delivery)
                self._retries.forget(key)
            else:
                self._retries.failed(key)
        except UnreachableError as error:
            self._retries.failed(self.name)
            if self.outage != str(error):
                self._log(f"{self.name} {error}; trying again at least once a minute.")
            self.outage = str(error)
        except Exception as error:
            self._retries.failed(key, _UNSUPPORTED_PAUSE_S if isinstance(error, UnsupportedError) else None)
            problem = str(error) if isinstance(error, SendError) else f"cannot be sent it ({described(error)})"
            if not self._inbox.forget_if_deleted(study) and delivery.problems.get(self.name) != problem:
                self._log(f"{study.name}: {self.name} {problem}.")
                with self._inbox.changing(study):
                    delivery.problems[self.name] = problem

    def _send(self, study: Study, delivery: Delivery) -> bool:
        """False if the case has moved on from this result."""
        with scratch_folder(self._inbox.folder) as folder:
            if result_key(self._batch.copy_files(study.name, self._files, folder)) != delivery.result:
                return False
            datasets = [dcmread(path) for name in self._files for path in _files_at(folder / name)]
        if not datasets:
            raise SendError("has nothing to get, as no DICOM object of this case could be written")
        self._name_superseded(study, datasets)
        with associated(self._destination, self._settings, datasets) as store:
            self._retries.forget(self.name)
            self.outage = ""
            # Connecting may have taken a while.
            if study.due is not delivery or result_key(self._batch.row(study.name)) != delivery.result:
                return False
            refusals = [refusal for one in datasets if (refusal := self._store_once(study, delivery, one, store))]
        if refusals:
            # The one that is worth trying again soonest.
            raise min(refusals, key=lambda refusal: isinstance(refusal, UnsupportedError))
        with self._inbox.changing(study):
            delivery.sent_at[self.name] = now()
            delivery.problems.pop(self.name, None)
        self._log(f"{study.name}: sent the {delivery.review} result to {self.name}.")
        return True

    def _name_superseded(self, study: Study, datasets: Sequence[Dataset]) -> None:
        """What any destination has, so that an object is the same at all of them."""
        with self._inbox.lock:
            earlier = [item(**identity) for delivery in study.deliveries for identity in delivery.objects.values()]
        for dataset in datasets:
            name_superseded(dataset, earlier)

    def _store_once(
        self, study: Study, delivery: Delivery, dataset: Dataset, store: Callable[[Dataset], None]
    ) -> RefusedError | None:
        instance = str(dataset.SOPInstanceUID)
        if instance in delivery.confirmed.get(self.name, ()):
            return None
        identity = {keyword: str(dataset[keyword].value) for keyword in _IDENTITY}
        # Noted first: after a kill, the destination may have an object that it had no time to confirm.
        with self._inbox.changing(study):
            was_offered = instance in delivery.objects
            delivery.objects[instance] = identity
        try:
            store(dataset)
        except RefusedError as refusal:
            with self._inbox.changing(study):
                if not was_offered and not any(instance in stored for stored in delivery.confirmed.values()):
                    delivery.objects.pop(instance, None)
            return refusal
        with self._inbox.changing(study):
            delivery.objects[instance] = identity
            delivery.confirmed.setdefault(self.name, []).append(instance)
        return None

    def _close_if_complete(self, study: Study, delivery: Delivery) -> None:
        if all(str(destination) in delivery.sent_at for destination in self._settings.destinations):
            with self._inbox.changing(study):
                delivery.is_due, delivery.confirmed = False, {}


def _files_at(path: Path) -> list[Path]:
    """A file, the files of a folder, or none."""
    if path.is_dir():
        return sorted(path.iterdir())
    return [path] if path.exists() else []
