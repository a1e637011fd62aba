"""Reading and changing stored facts, for the gates and for people."""
