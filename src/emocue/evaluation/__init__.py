"""How well predictions agree with the data's own labels."""
