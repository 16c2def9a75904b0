"""The report in each of its formats. None holds a name, path, date or header text of the scan."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from ... import __version__
from ...imaging.geometry import volume_ml
from ...result.record import as_record
from ...structures import PRODUCT, RESEARCH_NOTICE, ZONE_NOTICE
from ..findings import Findings
from .text import as_text
from .wording import Section, sector_borders

if TYPE_CHECKING:
    from PIL import Image


class Report:
    """One result's report. Its pictures are drawn once, and only if a format needs them.

    Parameters
    ----------
    findings
        What to report.
    """

    def __init__(self, findings: Findings) -> None:
        self.findings = findings

    @cached_property
    def _sections(self) -> list[Section]:
        from .figures import illustrated

        return illustrated(self.findings)

    def facts(self) -> dict[str, Any]:
        """Measurements, doubts and provenance, ready for JSON."""
        findings = self.findings
        result, lesions = findings.result, findings.lesions
        return {
            "case": findings.case or None,
            **as_record(result),
            **findings.sizes.as_dict(),
            "volume_is_lower_bound": result.is_cut_off,
            "lesions": [lesion.as_dict() for lesion in lesions],
            "adc": {"source": findings.adc.report_name or None, "note": findings.adc.note} if lesions else None,
            "structures": [{"name": one.structure.name, "volume_ml": volume_ml(one.mask)} for one in findings.others],
            "warnings": [{"code": flag.code, "message": flag.message} for flag in findings.warnings],
            "scan": {"size": list(result.scan.image.GetSize()), "spacing_mm": list(result.scan.image.GetSpacing())},
            "software": {"name": PRODUCT, "version": __version__},
            "notes": [RESEARCH_NOTICE, ZONE_NOTICE, *[sector_borders(result)] * bool(lesions)],
        }

    def text(self) -> str:
        """Plain lines, to paste into a dictated report."""
        return as_text(self.findings)

    def html(self) -> str:
        """One printable web page."""
        from .web import as_html

        return as_html(self.findings, self._sections)

    def pages(self) -> "list[Image.Image]":
        """The web page's content as RGB pictures of A4 pages, 1240 by 1754 pixels."""
        from .pages import as_pages

        return as_pages(self.findings, self._sections)
