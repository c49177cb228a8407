"""What estimators need in order to hold other estimators: finding the parts of a pipeline, and routing arguments."""
