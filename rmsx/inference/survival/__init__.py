"""Survival and cumulative incidence curves, observed or from a model."""
