"""File formats: `reading.read` turns a file into records, and `writing` turns records into a file."""
