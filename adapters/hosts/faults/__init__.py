"""Faults to plant in SQLite, by name. Each has one cause, and leaves the others' working alone."""

from .answers import FAULTS as WRONG_ANSWERS
from .fault import Fault
from .histories import FAULTS as DEEP
from .statements import FAULTS as WRONG_STATEMENTS

FAULTS: dict[str, Fault] = {fault.name: fault for fault in (*WRONG_STATEMENTS, *WRONG_ANSWERS, *DEEP)}
