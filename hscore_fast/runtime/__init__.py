"""The frozen model, its file, streams, O-RAN records and export."""
