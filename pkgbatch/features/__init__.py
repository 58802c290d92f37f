"""Each package here holds one whole feature. The engine imports none of them."""
