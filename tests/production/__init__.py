import os

# Raise it for a longer search by the state machine and by Schemathesis.
EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 5))
