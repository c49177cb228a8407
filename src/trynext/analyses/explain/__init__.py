"""What a model relies on: the importance of its columns, their effects, and the reasons for single predictions."""
