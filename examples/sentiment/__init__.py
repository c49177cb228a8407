"""From a quick bag of words to a good sentiment model, by doing what each diagnosis says."""
