"""Pick commands and the links that carry them."""
