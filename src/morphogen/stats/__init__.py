"""Estimates with 95% intervals over groups: the patients, fruits or plates that are independent."""
