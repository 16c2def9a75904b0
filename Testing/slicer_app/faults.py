"""Scenarios that must fail."""

import faulthandler
import sys
import time

import qt
import slicer


def fail_in_a_slot(user):
    qt.QTimer.singleShot(0, lambda: 1 / 0)


def log_a_vtk_error(user):
    slicer.vtkMRMLSegmentationNode().GetBinaryLabelmapRepresentation("no such segment", None)


def hang(user):
    """With a limit of one second."""
    arm = faulthandler.dump_traceback_later
    faulthandler.dump_traceback_later = lambda _, **options: arm(1, **options)
    user.pause(1200)
    time.sleep(60)
    print("The hang went unnoticed.", file=sys.__stderr__)
