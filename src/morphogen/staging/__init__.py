"""Stage classification, ordered decoding and the temporal discriminator."""
