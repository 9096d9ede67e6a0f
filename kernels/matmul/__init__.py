"""Matrix products, and the parts that they are made of."""
