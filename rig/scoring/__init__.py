"""From truth and detections to figures, gates and a verdict."""
