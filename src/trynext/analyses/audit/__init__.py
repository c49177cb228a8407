"""Checks whether a score can be trusted, and closes the leaks that it finds."""

from trynext.analyses.audit.checks import audit, examine
from trynext.analyses.audit.pretrained import refuse_if_seen
from trynext.analyses.audit.result import Audit

__all__ = ["Audit", "audit", "examine", "refuse_if_seen"]
