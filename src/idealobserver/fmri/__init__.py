"""Decoding categories from brain scans."""

from idealobserver.fmri.decoding.analysis import decode
from idealobserver.fmri.reading.bids import list_subjects
from idealobserver.fmri.reading.patterns import read_patterns
from idealobserver.fmri.reading.scans import Scans, read_bids, read_scans
from idealobserver.fmri.searchlights.analysis import searchlight

__all__ = ["Scans", "decode", "list_subjects", "read_bids", "read_patterns", "read_scans", "searchlight"]
