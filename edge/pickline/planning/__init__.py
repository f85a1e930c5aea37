"""From pieces to picks."""
