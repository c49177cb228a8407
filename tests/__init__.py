"""Workers import tests.engine.hazards. Without this file, an installed package named `tests` would be found first."""
