"""What an equation must satisfy besides fitting: constraints on its shape, structure and range of validity."""
