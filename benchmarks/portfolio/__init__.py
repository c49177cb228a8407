"""Learns which rivals a diagnosis tries. `record` fits a wide menu once, and `choose` replays plans on the record."""
