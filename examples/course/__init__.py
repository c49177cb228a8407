"""The exercises of Andrew Ng's Machine Learning course, worked with trynext and checked against the known results."""
