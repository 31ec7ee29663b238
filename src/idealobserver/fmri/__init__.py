"""Decoding categories from brain scans."""

from idealobserver.fmri.decoding import decode
from idealobserver.fmri.scans import Scans, read_bids, read_scans
from idealobserver.fmri.searchlights import searchlight
from idealobserver.io.bids import list_subjects
from idealobserver.io.patterns import read_patterns

__all__ = ["Scans", "decode", "list_subjects", "read_bids", "read_patterns", "read_scans", "searchlight"]
