"""Installing, at first need and with consent, the few packages that some tasks want and Slicer may lack."""

from importlib import metadata

import slicer

#: The name to install, by the name that is imported.
OPTIONAL = {"highdicom": "highdicom"}
_SLICERS_OWN = {"numpy", "scipy", "pydicom", "pillow"}


def offer_to_install(module: str) -> bool:
    """Whether the user agreed. Slicer's own packages are pinned, so that pip picks a release that suits them."""
    question = f"This needs the Python package {OPTIONAL[module]}. Download it and install it into Slicer now?"
    if not slicer.util.confirmOkCancelDisplay(question):
        return False
    slicer.util.pip_install([OPTIONAL[module], *(f"{name}=={metadata.version(name)}" for name in sorted(_SLICERS_OWN))])
    return True
