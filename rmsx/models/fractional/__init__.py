"""The multivariable fractional polynomial procedure."""
