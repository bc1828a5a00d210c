"""Networks: modules that know no files or settings."""
