"""Reading and changing stored facts, and each process's indexes of them."""
