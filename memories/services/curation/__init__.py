"""What a person does to facts: editing, reviewing, compacting and undoing."""
