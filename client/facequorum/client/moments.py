"""The ways in which a caller may give a time."""

from datetime import date, datetime, time

Moment = date | float
"""A datetime, the start of a date, or a Unix time. With no time zone, it is this machine's. 0 means never."""


def unix_time(moment: Moment | None) -> float | None:
    if isinstance(moment, date):
        return (moment if isinstance(moment, datetime) else datetime.combine(moment, time())).timestamp()
    return moment
