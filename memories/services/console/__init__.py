"""What the dashboard reads and does, beyond the gates and plain curation."""
