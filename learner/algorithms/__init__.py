"""Learning algorithms, one to a file. `table` lists them."""
