"""What the presets learn. Training them all takes a day, so the results are kept in a record."""
