"""The learning curve, the validation curve, and the forecast for more rows."""
