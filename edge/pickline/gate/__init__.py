"""Judges truck loads at the gate, from the weighbridge and from a photo."""
