"""The parameters that few users change."""

from functools import partial

from ProstateSegmentationLib.parameters import DECLARATIONS, Parameters

from .fusion import FUSION_PARAMETERS
from .parameters import ParameterForm, chosen_parameters
from .state import PanelState
from .widgets import button, check_box, section


class AdvancedSection:
    def __init__(self, state: PanelState) -> None:
        self._settings = state.settings
        self.form = ParameterForm(state, (one for one in DECLARATIONS if one.name not in FUSION_PARAMETERS))
        self.likelihood = check_box(
            "Also make the likelihood map",
            "A volume that gives each voxel's likelihood of being gland, from 0 to 1.",
            partial(state.set, "likelihood"),
        )
        self.reset = button(
            "Reset", "Return every parameter, the fusion's too, to its default.", lambda: state.set("parameters", {})
        )
        self.widget = section("Advanced", self.form.widget, self.likelihood, self.reset)

    def redraw(self) -> None:
        self.form.redraw()
        parameters, problems = chosen_parameters(self._settings)
        self.likelihood.checked = self._settings.get("likelihood", False)
        self.reset.enabled = bool(self._settings.get("parameters"))
        self.widget.text = "Advanced (changed)" if problems or parameters != Parameters() else "Advanced"
