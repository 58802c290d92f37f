"""From files to a plan: decoding, parsing, merging layers, and environments."""
