"""Lay what tables say over a plan: times, stages, grades, groups and conditions."""
