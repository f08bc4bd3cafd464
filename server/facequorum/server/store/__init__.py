"""The database, which is the only truth: experts can always be rebuilt from it."""

from .audit import AuditLog
from .calibrations import CalibrationStore
from .challenges import ChallengeStore
from .database import Database
from .decisions import DecisionStore, Record, Scope
from .findings import Finding, FindingStore
from .keys import Key, KeyStore
from .people import PeopleStore, Person, StoredSample

__all__ = [
    "AuditLog",
    "CalibrationStore",
    "ChallengeStore",
    "Database",
    "DecisionStore",
    "Finding",
    "FindingStore",
    "Key",
    "KeyStore",
    "PeopleStore",
    "Person",
    "Record",
    "Scope",
    "StoredSample",
]
