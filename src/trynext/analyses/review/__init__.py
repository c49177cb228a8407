"""Reading a sample of mistakes, tagging each with its cause, and counting."""
