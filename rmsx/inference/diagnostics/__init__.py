"""Residuals, influence and checks of assumptions."""
