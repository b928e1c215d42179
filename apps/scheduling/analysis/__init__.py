"""What a round would do. Plain functions of a snapshot: nothing here reads or writes the database."""
