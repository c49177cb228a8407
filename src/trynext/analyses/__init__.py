"""Each analysis plans trials, lets the engine run them, and reads the predictions."""
