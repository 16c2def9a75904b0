"""The self-test that Slicer's Reload and Test runs."""

import numpy as np
import slicer
import vtk
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from ProstateSegmentationLib.data.phantom import make_phantom
from ProstateSegmentationLib.measurement.metrics import dice

from .logic import ProstateSegmentationLogic
from .scene import nodes
from .scene.nodes import Volume


class ProstateSegmentationTest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        slicer.mrmlScene.Clear(0)

    def test_an_oblique_phantom_is_outlined_and_edits_are_measured(self) -> None:
        self.delayDisplay("Segmenting an oblique synthetic scan")
        phantom, logic = make_phantom(tilt_degrees=15), ProstateSegmentationLogic()
        outline = logic.process(nodes.add_volume(Volume.of(phantom.image), "Self-test"))
        gland = slicer.util.arrayFromVolume(outline.labelmap).copy()
        self.assertGreater(dice(gland, Volume.of(phantom.gland).voxels), 0.75)

        self.delayDisplay("Checking the segments and the model against the labelmap")
        segment = slicer.util.arrayFromSegmentBinaryLabelmap(outline.segmentation, "Prostate", outline.volume)
        self.assertTrue(np.array_equal(segment != 0, gland != 0))
        mass = vtk.vtkMassProperties()
        mass.SetInputData(outline.model.GetPolyData())
        volume_ml = logic.measure(outline).volume_ml
        self.assertAlmostEqual(mass.GetVolume() / 1000, volume_ml, delta=0.05 * volume_ml)

        self.delayDisplay("Clicking outside the edge, and taking it back")
        ends = slicer.util.arrayFromMarkupsControlPoints(outline.lines["width"])
        logic.refine(outline, edge_points=[ends[1] + 0.1 * (ends[1] - ends[0])])
        self.assertGreater(logic.measure(outline).volume_ml, volume_ml)
        outline.undo()
        self.assertEqual(logic.measure(outline).volume_ml, volume_ml)

        self.delayDisplay("Erasing half of the gland")
        gland[: len(gland) // 2] = 0
        slicer.util.updateSegmentBinaryLabelmapFromArray(gland, outline.segmentation, "Prostate", outline.volume)
        self.assertLess(logic.measure(outline).volume_ml, 0.8 * volume_ml)
        self.assertTrue(np.array_equal(slicer.util.arrayFromVolume(outline.labelmap), gland))
        self.delayDisplay("Test passed")
