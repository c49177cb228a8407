"""The estimators that steps are made of. Each works on its own, in any scikit-learn pipeline.

The code of a step imports them from here, and each stays importable from its own module too.
"""

import lazy_loader

# The names are listed in __init__.pyi, and each is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
