"""The database, which is the only truth: experts can always be rebuilt from it."""

from .database import Database
from .decisions import DecisionStore, Record
from .people import PeopleStore, Person, StoredSample

__all__ = ["Database", "DecisionStore", "PeopleStore", "Person", "Record", "StoredSample"]
