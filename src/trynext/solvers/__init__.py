"""The mathematics of linear models, as pure functions of sums over rows. The sums of separate parts add up."""
