"""From detections to pieces, and from pieces to picks."""
