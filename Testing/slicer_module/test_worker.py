"""Cancelling, faults, and what may happen to the scene during a run."""

from traceback import walk_stack

import psutil
import pytest

from ProstateSegmentationLib.errors import InputError

pytestmark = pytest.mark.slow


def start(user, quick, behaviour, control=None, activity=None):
    """Press a button, and return the interpreter that is then at work."""
    quick.behave(behaviour)
    user.click(control or user.panel.scan.segment)
    activity = activity or user.panel.scan.activity
    user.wait_until(lambda: activity.message.text == "Pretending…")
    return psutil.Process(quick.received()["pid"])


def temporary_files(user):
    return list((user.app.folder / "temporary").rglob("*"))


@pytest.mark.parametrize("behaviour", ["wait", "hang"])
def test_cancel_ends_the_interpreter_behind_the_launcher(user, quick, volume, behaviour):
    interpreter, scan = start(user, quick, behaviour), user.panel.scan
    assert interpreter.parent().pid != psutil.Process().pid
    assert scan.activity.bar.value == 25 and not scan.segment.enabled
    assert not temporary_files(user)
    user.click(scan.activity.cancel)
    assert scan.activity.message.text == "Cancelled." and scan.segment.enabled
    user.wait_until(lambda: not interpreter.is_running(), 30)
    assert not user.logic.outlines()


def test_a_run_straight_after_an_early_cancel_gets_its_own_result(user, volume):
    user.logic.worker.close()
    user.click(user.panel.scan.segment)
    user.click(user.panel.scan.activity.cancel)
    user.press(user.panel.scan.segment)
    assert len(user.logic.outlines()) == 1


@pytest.mark.parametrize(
    ("behaviour", "words"), [("fail", "ZeroDivisionError: a bug"), ("crash", "stopped unexpectedly")]
)
def test_a_fault_is_shown_and_the_next_run_works(user, quick, volume, behaviour, words):
    quick.behave(behaviour)
    user.press(user.panel.scan.segment)
    message = user.panel.scan.activity.message.text
    assert words in message and "Traceback" not in message
    assert not temporary_files(user) and not user.panel.outline
    quick.behave("")
    user.press(user.panel.scan.segment)
    assert user.panel.outline and not user.panel.scan.activity.message.visible


def test_a_refusal_is_shown_in_the_librarys_words(user, slicer, volume):
    slicer.util.arrayFromVolume(volume)[:] = 7
    user.press(user.panel.scan.segment)
    assert user.panel.scan.activity.message.text == "The image is blank; give a T2 scan of the prostate."
    with pytest.raises(InputError, match="is blank"):
        user.logic.process(volume)


def test_a_missing_launcher_is_named(user, volume, monkeypatch):
    from ProstateSegmentationSlicer.background.worker import Worker

    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        with pytest.raises(RuntimeError, match="PythonSlicer is not on the path"):
            type(user.logic)(Worker()).process(volume)


def test_an_error_reaches_slicer_with_its_own_class(user, quick, volume):
    from ProstateSegmentationLib.stages.locate import NoGlandError

    quick.behave("no gland")
    with pytest.raises(NoGlandError, match="No prostate"):
        user.logic.process(volume)


def test_warming_leaves_the_worker_free_and_its_reply_goes_to_no_task(user, volume):
    from ProstateSegmentationSlicer.background.worker import Task

    user.logic.worker.warm_up(Task("no_such_job", {}))
    assert user.logic.worker.task is None
    assert user.logic.process(volume).volume is volume


def test_the_process_is_warmed_on_entering_after_cancel_and_for_another_library(user, quick, volume, tmp_path):
    def warmed_with(library):
        user.wait_until(lambda: quick.warmed.exists() and quick.warmed.read_text().endswith(library), 60)
        process_id = int(quick.warmed.read_text().split()[0])
        quick.warmed.unlink()
        return process_id

    user.app.select_module("Data")
    user.logic.worker.close()
    quick.warmed.unlink(missing_ok=True)
    user.app.select_module("ProstateSegmentation")
    first = warmed_with("None")
    assert start(user, quick, "wait").pid == first and not quick.warmed.exists()
    user.click(user.panel.scan.activity.cancel)
    assert warmed_with("None") != first
    user.panel.settings.choose_library(str(tmp_path / "own.atlas"))
    warmed_with("own.atlas")


@pytest.mark.parametrize("event", ["scene was closed", "input was deleted"])
def test_a_run_stops_when_its_input_goes(user, quick, slicer, volume, event):
    interpreter = start(user, quick, "wait")
    slicer.mrmlScene.Clear(0) if "scene" in event else slicer.mrmlScene.RemoveNode(volume)
    user.wait_until(lambda: not interpreter.is_running(), 30)
    # No message outlives its scene.
    assert user.panel.scan.activity.message.text == ("" if "scene" in event else f"Stopped, because its {event}.")
    assert not user.logic.outlines() and not user.panel.scan.segment.enabled and user.panel.scan.demo.enabled


def test_a_run_goes_on_while_another_module_and_another_volume_are_chosen(user, quick, scans, small_scan, volume):
    start(user, quick, "wait")
    other = scans.load_volume(small_scan.path, "Other")
    user.pick(user.panel.scan.selector, "Other")
    with pytest.raises(InputError, match="busy"):
        user.logic.process(volume)
    user.app.select_module("Data")
    quick.behave("")
    user.wait()
    user.app.select_module("ProstateSegmentation")
    user.wait()
    (outline,) = user.logic.outlines()
    assert user.panel.settings.volume is other and not outline.segmentation.GetDisplayVisibility()
    assert user.app.layout.logics["Red"].GetSliceCompositeNode().GetBackgroundVolumeID() == other.GetID()
    assert "T2 has a new result" in user.panel.scan.activity.message.text
    user.pick(user.panel.scan.selector, "T2")
    assert user.panel.outline.volume is volume is user.panel.scan.selector.currentNode()
    assert user.panel.result.volume.visible


def test_a_volume_that_is_moved_during_a_run_gets_no_misplaced_result(user, quick, volume):
    start(user, quick, "wait")
    volume.SetOrigin(0, 0, 0)
    quick.behave("")
    user.wait()
    assert "moved or resampled" in user.panel.scan.activity.message.text and not user.logic.outlines()


def test_an_exception_in_the_consoles_progress_cancels(user, quick, volume):
    def progress(stage, done):
        user.settle()
        assert not user.panel.scan.segment.enabled
        raise KeyboardInterrupt

    quick.behave("wait")
    with pytest.raises(KeyboardInterrupt):
        user.logic.process(volume, progress=progress)
    user.settle()
    assert user.panel.scan.segment.enabled and not temporary_files(user)


def test_quitting_ends_a_stuck_process(user, quick, volume):
    interpreter = start(user, quick, "hang")
    user.app.aboutToQuit.emit()
    assert not interpreter.is_running()


@pytest.mark.parametrize("agreed", [True, False])
def test_a_missing_package_is_installed_only_with_consent(user, quick, volume, agreed):
    import numpy

    quick.behave("missing")
    user.press(user.panel.scan.segment, agreed)
    assert "highdicom" in user.app.asked[0]
    assert bool(user.panel.outline) == bool(user.app.installed) == agreed
    if agreed:
        assert {"highdicom", f"numpy=={numpy.__version__}"} < set(user.app.installed[0])


def test_no_task_ends_inside_a_signal_of_its_process(user, volume):
    """Slicer freezes if a listener runs an event loop there, as its DICOM indexer does."""
    from ProstateSegmentationSlicer import tasks
    from ProstateSegmentationSlicer.background.process import Process

    callers = []
    user.logic.worker.start(tasks.demo(), lambda *_: callers.extend(frame.f_code for frame, _ in walk_stack(None)))
    user.wait_until(lambda: callers)
    assert Process._deliver.__code__ in callers
    assert Process._read.__code__ not in callers and Process._finished.__code__ not in callers


@pytest.fixture
def handed_over(monkeypatch):
    """The volumes that are sent to a child process from now on."""
    from ProstateSegmentationSlicer.background.process import Process

    volumes, send = [], Process.send

    def noting(process, job, arguments, listener):
        volumes.extend([arguments["volume"]] if job == "hold" else [])
        send(process, job, arguments, listener)

    monkeypatch.setattr(Process, "send", noting)
    return volumes


def test_a_scan_is_sent_again_only_to_a_process_that_does_not_hold_it(user, scans, small_scan, outline, handed_over):
    text = user.logic.reportText(outline)
    assert not handed_over
    other = scans.load_volume(small_scan.path, "Other")
    other.SetSpacing([1.1 * step for step in other.GetSpacing()])
    assert user.logic.reportText(user.logic.process(other)) != text and len(handed_over) == 1
    assert user.logic.reportText(outline) == text and len(handed_over) == 2
    user.logic.worker.close()
    assert user.logic.reportText(outline) == text and len(handed_over) == 3


def test_changed_voxels_reach_the_process(user, slicer, volume, outline, handed_over):
    slicer.util.updateVolumeFromArray(volume, slicer.util.arrayFromVolume(volume) + 1)
    assert "voxels have changed" in user.logic.reportText(outline) and len(handed_over) == 1
    # Slicer is not told of this change.
    slicer.util.arrayFromVolume(volume)[:] = 7
    with pytest.raises(InputError, match="is blank"):
        user.logic.process(volume)
    with pytest.raises(InputError, match="is blank"):
        user.logic.reportText(outline)
