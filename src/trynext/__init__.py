"""trynext says why a model is wrong and what to try next, and proves it by trying."""

import lazy_loader

# The public names are listed in __init__.pyi, where editors and type checkers read them too. Each is imported on first
# use, so that `trynext --help` does not wait for scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
