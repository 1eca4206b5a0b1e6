"""What the two commands in the folder above are made of."""
