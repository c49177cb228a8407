"""Which rows to label next: active learning, replayed on the labelled rows before it is advised."""
