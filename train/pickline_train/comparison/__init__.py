"""Measures models beside each other and beside the peer."""
