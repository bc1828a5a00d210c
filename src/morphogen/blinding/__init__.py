"""Blind tests: can people tell generated time-lapses from real ones?"""
