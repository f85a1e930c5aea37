"""The networks behind `pickline data`, which find similar photos and faces."""
