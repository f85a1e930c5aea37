"""From detections to pieces. It calls no network and reads no recipe."""
