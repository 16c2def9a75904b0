"""The report in each of its formats. None holds a path or header text of the scan, or names the patient unasked."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..findings import Findings
from . import wording
from .facts import as_facts
from .section import Section
from .text import as_text

if TYPE_CHECKING:
    from PIL import Image

    from .layout import Page


class Report:
    """One result's report. Its pictures are drawn once. Pillow is imported only if a format needs them.

    Parameters
    ----------
    findings
        What to report.
    """

    def __init__(self, findings: Findings) -> None:
        self.findings = findings

    @property
    def _sections(self) -> list[Section]:
        from .figures import illustrated

        if not self.findings.sections:
            self.findings.sections += illustrated(self.findings)
        return self.findings.sections

    @cached_property
    def _layout(self) -> "list[Page]":
        from .layout import font_warnings, lay_out

        pages = lay_out(self.findings, self._sections)
        self.findings.export_warnings += font_warnings(pages)
        return pages

    def facts(self) -> dict[str, Any]:
        """Measurements, doubts and provenance, ready for JSON."""
        return as_facts(self.findings)

    def text(self) -> str:
        """Plain lines, to paste into a dictated report."""
        return as_text(self.findings)

    def html(self) -> str:
        """One printable web page."""
        from .web import as_html

        return as_html(self.findings, self._sections)

    def pdf(self) -> bytes:
        """The web page's content on A4 pages, as a PDF file."""
        from .pdf import as_pdf

        return as_pdf(self._layout, wording.title(self.findings.case))

    def pages(self) -> "list[Image.Image]":
        """The PDF's pages as RGB pictures, 1240 by 1754 pixels."""
        from .pages import as_picture

        return [as_picture(page) for page in self._layout]
