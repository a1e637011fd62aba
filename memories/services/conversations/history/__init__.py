"""The stored conversations: appending, capturing facts, reading and removing."""
