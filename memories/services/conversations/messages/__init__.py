"""What every other part needs of a message: its content, its masking, its size and quick reads of it."""
