"""Chains of jobs."""
