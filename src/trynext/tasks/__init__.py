"""Jobs other than diagnosis: clusters, components, anomalies, recommendations and streams."""
