"""The reader's part of `test_arrival`. The batch folder of `prostate-seg listen` lies beside the scenario's own."""

from . import steps
from .user import choose


def approve(user):
    panel = user.panel
    user.press(panel.cohort.review, choose(user.folder.parent / "node"))
    user.press(panel.lesions.diffusion.show_adc)
    steps.add_lesion(user)
    user.pick(panel.lesions.category, "PI-RADS 4")
    user.type(panel.approval.reader, "Ada Reader")
    steps.check_layout(user, panel.review.approve)
    user.screenshot("arrived")
    user.press(panel.review.approve)
    user.press(panel.review.close)
